#include "fleet/node_wait.h"

#include <algorithm>

#include "core/error.h"

namespace stretto {
namespace {

// Agents that are starting are not worth a finding any sooner.
constexpr double kUsualStartSeconds = 10;

}  // namespace

Demand demand_of(const RunState& run, const FleetOptions& options) {
  const Settings& settings = run.settings();
  const auto& pending = run.pending();
  const std::uint64_t all =
      std::max<std::uint64_t>(run.planned_trials().value_or(UINT32_MAX), run.trials().size());
  Request next = pending.empty() ? settings.request : run.trial(*pending.begin()).request;
  if (!run.borrowers().empty()) next = run.trial(run.borrowers().front()).allocation->request();
  return {std::move(next),
          std::min(all - run.ended_count(),
                   static_cast<std::uint64_t>(settings.max_concurrent.value_or(INT64_MAX))),
          options.needs_are_known};
}

std::optional<std::string> NodeWait::obstacle(const Request& request) const {
  const Cluster& cluster = host_.run.cluster();
  if (!cluster.any_up())
    return format("No node is up{}.", request.empty() ? "" : " that can hold " + describe(request));
  if (request.empty() || cluster.capacity_for(request) > 0) return std::nullopt;
  return format("A trial asks for {}, which does not fit on the {} that the run has ({} in all).",
                describe(request), count_of(static_cast<double>(cluster.up_count()), "node"),
                describe(cluster.total()));
}

void NodeWait::tell_engine(const LauncherStatus& status, bool waits) {
  const NodesAwaited awaited = waits ? NodesAwaited{status.offers, status.grows} : NodesAwaited{};
  const std::pair summary(awaited.known.size(), awaited.any);
  if (std::exchange(told_, summary) != summary) host_.feed(awaited);
}

void NodeWait::await_launcher(double now) {
  tell_engine({.grows = true}, true);
  started_at_ = started_at_.value_or(now);
  if (now - *started_at_ < limit_s_) return;
  host_.feed(StopRun{Ending::nodes_lost,
                     format("No answer came from {} within {}={:g}. The run can be restored.",
                            owner_, setting_name("node_wait_s"), limit_s_)});
}

void NodeWait::review(double now, const Request& request, const LauncherStatus& status,
                      const std::vector<std::string>& absent) {
  const Cluster& cluster = host_.run.cluster();
  if (gave_up_at_ < cluster.up_count()) gave_up_at_.reset();
  tell_engine(status, !gave_up_at_ && !status.over);

  absent_since_ = absent.empty() ? std::nullopt : std::optional(absent_since_.value_or(now));
  if (now - absent_since_.value_or(now) >= kUsualStartSeconds) {
    host_.feed(Finding{
        .code = "node-missing",
        .evidence = format("After {}, no agent has connected from {} of {}.",
                           duration_text(kUsualStartSeconds), join_some(absent, 5), owner_),
        .fix = "Each node needs the driver's Python and Stretto, and a route to the driver. Behind "
               "a firewall, choose the address and port with STRETTO_LISTEN=HOST:PORT.",
        .details = status.said});
  }

  const auto why = obstacle(request);
  blocked_since_ = why ? std::optional(blocked_since_.value_or(now)) : std::nullopt;
  if (!why) return;
  const double waited = now - blocked_since_.value_or(now);
  const bool offered = !status.over && cluster_of(status.offers).capacity_for(request) > 0;
  const bool hopeless = status.over || (!offered && !status.grows);
  // An agent that is importing modules has a reason of its own.
  const bool starting = offered && absent.empty() && cluster.node_count() == 0;
  if (hopeless || waited >= limit_s_) {
    gave_up_at_ = cluster.up_count();
    // Where requests differ, the engine refuses those that do not fit, and goes on with the rest.
    if (cluster.any_up() &&
        (host_.run.settings().request.empty() || !host_.run.borrowers().empty()))
      return;
    host_.feed(StopRun{
        Ending::nodes_lost,
        format("{} No more nodes came from {}{}. The run can be restored.\n{}", *why, owner_,
               hopeless ? "" : format(" within {}={:g}", setting_name("node_wait_s"), limit_s_),
               status.said)});
  } else if (!starting && waited >= (offered ? kUsualStartSeconds : 1)) {
    host_.feed(Finding{.code = "waiting-for-nodes",
                       .subject = describe(request),
                       .evidence = format("{} The run waits up to {} for {} to provide more.", *why,
                                          duration_text(limit_s_), owner_),
                       .fix = format("Ask for less, add or free nodes, or set the wait with {}.",
                                     setting_name("node_wait_s", "...")),
                       .details = status.said});
  }
}

}  // namespace stretto
