#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/selection.h"
#include "state/run_state.h"

namespace stretto {

// Who had each GPU or slot, and when. Times are seconds for which a driver has run.
class Timeline {
 public:
  // `whole` is the run as it ends; `so_far` has just taken each observed entry in.
  Timeline(const RunState& whole, const RunState& so_far);

  // Its lanes are GPUs or else slots, which a run's later trials may change.
  bool suits(const RunState& whole) const;
  void observe(const Entry& entry);
  // "lanes": their names. "spans": lane, start, end, trial, and whether it began with a resize.
  // "others": lane, start and end of the stretches in which trials ran that have no span, since
  // they are not kept or there are too many. "busy": the seconds of both, over all lanes.
  Dict finish(double end, const KeptTrials& kept);

 private:
  // A host, and one of its GPUs or else nothing.
  using Device = std::pair<std::string, std::string>;
  struct Lane {
    Device device;
    std::size_t number = 0;
  };
  struct Span {
    std::size_t lane = 0;
    double start = 0;
    double end = 0;
    TrialId trial{};
    bool resized = false;
  };
  struct Lanes {
    std::size_t count = 0;
    std::set<std::size_t> free;
  };

  // Joins neighbours in each lane, across the shortest gaps that leave few enough.
  static std::vector<Span> joined(std::vector<Span> spans, double end);
  void add_node(const NodeSpec& node);
  std::size_t add_lane(const Device& device);
  void open(const Trial& trial, double now, bool resized);
  void close(TrialId trial, double now);

  const RunState& so_far_;
  bool uses_gpus_ = false;
  std::vector<Lane> lanes_;
  std::map<Device, Lanes> devices_;
  std::map<TrialId, std::vector<Span>> open_;
  std::vector<Span> closed_;
};

}  // namespace stretto
