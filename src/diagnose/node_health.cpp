#include "diagnose/node_health.h"

#include <cmath>

#include "core/text.h"

namespace stretto {
namespace {

constexpr std::size_t kFewestNodeFailures = 3;
// That some healthy node of the cluster is taken for a bad one.
constexpr double kAcceptedChance = 0.02;

}  // namespace

NodeId NodeHealth::place_of_failure(const Trial& trial) {
  const std::size_t rank = trial.failure ? trial.failure->rank.value_or(0) : 0;
  return trial.placement.at(rank < trial.placement.size() ? rank : 0).node;
}

void NodeHealth::observe(const Entry& entry) {
  if (run_.cluster().up_count() < 2) return;
  has_worked_.resize(run_.cluster().node_count());
  if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
    if (reported->report.steps_since_restore <= 1) note_success(run_.trial(reported->trial));
    return;
  }
  const auto* change = std::get_if<StatusChanged>(&entry.fact);
  if (change == nullptr) return;
  const Trial& trial = run_.trial(change->trial);
  if (change->reason == StopReason::returned && !trial.last) note_success(trial);
  const auto& failure = change->failure;
  if (!failure || failure->kind == FailureKind::node_lost ||
      failure->kind == FailureKind::resources)
    return;
  const NodeId node = place_of_failure(trial);
  if (has_worked_[index_of(node)]) {
    ++failures_;
  } else {
    Suspect& suspect = suspects_[node];
    if (suspect.trials.empty()) suspect.first_failure = failure->summary();
    suspect.trials.push_back(trial.id);
  }
}

void NodeHealth::note_success(const Trial& trial) {
  ++successes_;
  for (const RankPlacement& place : trial.placement) {
    has_worked_[index_of(place.node)] = true;
    if (const auto cleared = suspects_.extract(place.node))
      failures_ += static_cast<double>(cleared.mapped().trials.size());
  }
}

std::optional<NodeHealth::BadNode> NodeHealth::take_bad_node() {
  const Cluster& cluster = run_.cluster();
  if (successes_ == 0 || cluster.up_count() < 2) return std::nullopt;
  const double usual_rate = (failures_ + 1) / (failures_ + successes_ + 2);
  for (auto& [node, suspect] : suspects_) {
    const std::size_t count = suspect.trials.size();
    const double chance = std::pow(usual_rate, count) * static_cast<double>(cluster.up_count());
    if (!cluster.is_up(node) || count < kFewestNodeFailures || chance > kAcceptedChance) continue;
    const std::string& name = cluster.spec(node).hostname;
    BadNode bad{
        node,
        {.code = "bad-node",
         .subject = name,
         .evidence = format("All {} attempts on {} failed, while trials work on other nodes. It "
                            "gets no more work, and its trials run again elsewhere. The first: {}",
                            count, name, suspect.first_failure),
         .fix = format("Check that node's GPUs, mounts and packages, or leave it out, as with "
                       "sbatch --exclude={}.",
                       name),
         .trials = std::move(suspect.trials)}};
    suspects_.erase(bad.node);
    return bad;
  }
  return std::nullopt;
}

}  // namespace stretto
