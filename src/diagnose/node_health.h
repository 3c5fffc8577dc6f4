#pragma once

#include <map>
#include <optional>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// Finds a node on which nothing has ever worked, and which has failed more trials than chance
// explains, going by how trials fare on the others.
class NodeHealth {
 public:
  explicit NodeHealth(const RunState& run) : run_(run) {}

  // Call it after the entry has been applied to the run.
  void observe(const Entry& entry);

  struct BadNode {
    NodeId node{};
    Finding finding;
  };
  std::optional<BadNode> take_bad_node();
  static NodeId place_of_failure(const Trial& trial);

 private:
  struct Suspect {
    std::vector<TrialId> trials;
    std::string first_failure;
  };

  void note_success(const Trial& trial);

  const RunState& run_;
  // It is indexed by node.
  std::vector<bool> has_worked_;
  std::map<NodeId, Suspect> suspects_;
  // Of attempts. Failures count here only on nodes where something has worked.
  double successes_ = 0;
  double failures_ = 0;
};

}  // namespace stretto
