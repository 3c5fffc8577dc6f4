#include "engine/node_watch.h"

#include "core/text.h"

namespace stretto {

void NodeWatch::on(const GpusOccupied& occupied) {
  for (const OccupiedGpu& gpu : occupied.gpus) follow(gpus_.on_occupied(occupied.node, gpu));
}

void NodeWatch::review() {
  if (out_.ending()) return;
  while (const auto bad = nodes_.take_bad_node()) set_aside(*bad);
  while (const auto advice = out_.ending() ? std::nullopt : gpus_.take_advice()) follow(*advice);
}

void NodeWatch::set_aside(const NodeHealth::BadNode& bad) {
  out_.add_finding(bad.finding);
  // The node may have been lost already.
  if (run_.cluster().is_up(bad.node)) {
    out_.record(NodeLost{bad.node, format("{} was set aside, since every trial failed there.",
                                          bad.finding.subject)});
  }
  // Its agent is alive, so a trial moves only once that has seen it end.
  for (const TrialId id : run_.running_on(bad.node)) out_.kill(run_.trial(id));
  for (const TrialId id : bad.finding.trials) {
    const Trial& trial = run_.trial(id);
    if (trial.status == TrialStatus::failed && NodeHealth::place_of_failure(trial) == bad.node)
      out_.record(StatusChanged{id, TrialStatus::pending});
  }
}

void NodeWatch::follow(const GpuHealth::Advice& advice) {
  if (advice.change) out_.record(*advice.change);
  if (advice.finding) out_.add_finding(*advice.finding);
  for (const TrialId id : advice.run_again) {
    if (run_.trial(id).status == TrialStatus::failed)
      out_.record(StatusChanged{id, TrialStatus::pending});
  }
}

}  // namespace stretto
