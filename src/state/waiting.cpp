#include "state/waiting.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace stretto {
namespace {

constexpr std::string_view kNoDriver =
    "waits for a restore: no driver is running (see Tuner.restore or stretto resume)";

std::string holders_of(const Experiment& experiment, std::string_view resource) {
  std::vector<std::string> holders;
  for (const TrialId id : experiment.running()) {
    const Trial& trial = experiment.trial(id);
    if (resource.empty() || (trial.held().units(resource) > 0 && !trial.awaits_loan())) {
      holders.push_back(experiment.id_of(id));
    }
  }
  return join_some(holders, 3);
}

std::string reason_for(const Experiment& experiment, const Request& request, bool live) {
  if (!live || experiment.ended()) return std::string(kNoDriver);
  const Cluster& cluster = experiment.cluster();
  const bool lacks_nodes =
      std::ranges::count(experiment.findings(), "waiting-for-nodes", &Finding::code) > 0;
  if (!cluster.any_up() && !lacks_nodes)
    return experiment.settings().program() != nullptr
               ? "waits for the agents, which are starting"
               : "waits for the warm Python, which is starting and importing modules";
  if (cluster.capacity_for(request) == 0)
    return text("waits for nodes that can hold {}", request.empty() ? "it" : describe(request));
  if (const auto lacking = cluster.shortfall(request)) {
    const std::string& name = lacking->wanted.name;
    const Amount total{name, cluster.total().units(name)};
    const auto number = [&](const Amount& amount) {
      return name == kMemory ? bytes_text(amount.quantity()) : text("{:g}", amount.quantity());
    };
    return text("waits for {} ({} of {} free, held by {})", describe(lacking->wanted),
                number(lacking->available), number(total), holders_of(experiment, name));
  }
  const auto& limit = experiment.settings().max_concurrent;
  if (limit && std::cmp_greater_equal(experiment.running().size(), *limit)) {
    return text("waits for max_concurrent_trials={} (held by {})", *limit,
                holders_of(experiment, ""));
  }
  if (!experiment.borrowers().empty()) {
    return text("waits while room is kept for the workers of {}",
                experiment.id_of(experiment.borrowers().front()));
  }
  const auto& pending = experiment.pending();
  if (!pending.empty() && !cluster.has_room(experiment.trial(*pending.begin()).request)) {
    return text("waits while room is kept for {}, which is larger and came first",
                experiment.id_of(*pending.begin()));
  }
  return cluster.has_room(request) ? "waits for its turn, which is next"
                                   : text("waits for room for {}", describe(request));
}

}  // namespace

std::string waiting_reason(const Experiment& experiment, const Trial& trial, bool live) {
  if (trial.is_final()) return "";
  if (!live) return std::string(kNoDriver);
  if (trial.awaits_loan()) return reason_for(experiment, {trial.held()}, live);
  if (trial.status == TrialStatus::running) return "";
  if (trial.status == TrialStatus::paused) {
    return text("waits for the scheduler to promote it (paused after {})",
                count_of(static_cast<double>(trial.sequence()), "result"));
  }
  return reason_for(experiment, trial.request, live);
}

std::string queue_summary(const Experiment& experiment, bool live) {
  const auto planned = experiment.planned_trials();
  const std::size_t undrawn =
      planned && experiment.has_undrawn_trials() ? *planned - experiment.trials().size() : 0;
  const std::size_t queued = experiment.pending().size() + undrawn;
  if (planned && queued == 0) return "";
  const Request& request = experiment.pending().empty()
                               ? experiment.settings().request
                               : experiment.trial(*experiment.pending().begin()).request;
  return text("{} queued; the next {}", planned ? std::to_string(queued) : "More are",
              reason_for(experiment, request, live));
}

}  // namespace stretto
