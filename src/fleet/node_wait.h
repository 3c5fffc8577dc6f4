#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "fleet/launcher.h"

namespace stretto {

Demand demand_of(const RunState& run, const FleetOptions& options);

// Sees to it that a wait for nodes has a visible reason and an end.
class NodeWait {
 public:
  NodeWait(const FleetHost& host, std::string owner, double limit_s)
      : host_(host), owner_(std::move(owner)), limit_s_(limit_s) {}

  // Takes the place of review() until the launcher has first answered.
  void await_launcher(double now);
  // `request` is that of the next trial. `status` has only the offers that may still be taken
  // up. `absent` names those of them whose agents have never connected.
  void review(double now, const Request& request, const LauncherStatus& status,
              const std::vector<std::string>& absent);

 private:
  // Why such a trial cannot run on the nodes that are up; none if it can.
  std::optional<std::string> obstacle(const Request& request) const;
  void tell_engine(const LauncherStatus& status, bool waits);

  const FleetHost& host_;
  std::string owner_;
  double limit_s_;
  std::optional<double> started_at_;
  std::optional<double> blocked_since_;
  std::optional<double> absent_since_;
  // What the engine was last told: how many offers, and whether others may come.
  std::optional<std::pair<std::size_t, bool>> told_;
  // With this many nodes up, a wait has been in vain.
  std::optional<std::size_t> gave_up_at_;
};

}  // namespace stretto
