// The engine's handling of nodes that come and go.
#include "core/text.h"
#include "engine/engine.h"

namespace stretto {

void Engine::on_node_joined(NodeJoined joined) {
  record(std::move(joined));
  share_slots_anew();
}

// A node can be both set aside and lost, in either order.
void Engine::take_down(const NodeLost& lost) {
  if (state().cluster().is_up(lost.node)) record(lost);
}

void Engine::on_node_lost(const NodeLost& lost) {
  take_down(lost);
  for (const TrialId id : state().running_on(lost.node)) {
    const Trial& trial = state().trial(id);
    const AttemptId on_that_node = trial.attempt();
    for (std::uint32_t rank = 0; rank < trial.placement.size(); ++rank) {
      Attempt* attempt = current(on_that_node);
      if (trial.placement[rank].node != lost.node || attempt == nullptr ||
          (attempt->gang && !attempt->gang->hears(rank)))
        continue;
      Ended ended{.attempt = trial.attempt(), .rank = rank};
      if (!attempt->killed)
        ended.failure = {
            .kind = FailureKind::node_lost, .message = lost.cause, .infrastructure = true};
      on_rank_ended(std::move(ended), *attempt);
    }
  }
  share_slots_anew();
}

void Engine::on_nodes_awaited(const NodesAwaited& awaited) {
  awaited_ = {};
  for (const NodeSpec& node : awaited.known) awaited_.add_node(node);
  awaits_any_ = awaited.any;
}

bool Engine::awaits_node_for(const Request& request) const {
  return awaits_any_ || awaited_.capacity_for(request) > 0;
}

// A share is a part of the whole cluster, which has changed.
void Engine::share_slots_anew() {
  for (const TrialId id : state().running()) {
    Attempt* attempt = attempts_.find(id);
    const Request& request = state().trial(id).request;
    if (attempt != nullptr && state().cluster().capacity_for(request) > 0)
      take_share(*attempt, request, attempt->slots_taken);
  }
}

void Engine::follow(const GpuHealth::Advice& advice) {
  if (advice.change) {
    record(*advice.change);
    share_slots_anew();
  }
  if (advice.finding) add_finding({*advice.finding, {}});
  for (const TrialId id : advice.run_again) {
    if (state().trial(id).status == TrialStatus::failed) change_status({id, TrialStatus::pending});
  }
}

void Engine::set_bad_nodes_aside() {
  while (const auto bad = health_.take_bad_node()) {
    const Finding& finding = bad->finding;
    add_finding({finding, {}});
    take_down(
        {bad->node, format("{} was set aside, since every trial failed there.", finding.subject)});
    // Its agent is alive, so a trial moves only once that has seen it end.
    for (const TrialId id : state().running_on(bad->node))
      kill(state().trial(id), attempts_.at(id));
    share_slots_anew();
    for (const TrialId id : finding.trials) {
      const Trial& trial = state().trial(id);
      if (trial.status == TrialStatus::failed && NodeHealth::place_of_failure(trial) == bad->node)
        change_status({id, TrialStatus::pending});
    }
  }
}

}  // namespace stretto
