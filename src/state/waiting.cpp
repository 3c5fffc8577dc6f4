#include "state/waiting.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace stretto {
namespace {

std::string without_driver(const RunState& run) {
  return format("waits for a restore: no driver is running (see {})",
                run.settings().program() != nullptr ? "stretto resume" : "Tuner.restore");
}

std::string holders_of(const RunState& run, std::string_view resource) {
  std::vector<std::string> holders;
  for (const TrialId id : run.running()) {
    const Trial& trial = run.trial(id);
    if (resource.empty() || (trial.allocation->each.units(resource) > 0 && !trial.awaits_loan())) {
      holders.push_back(run.id_of(id));
    }
  }
  return join_some(holders, 3);
}

std::string reason_for(const RunState& run, const Request& request, bool live) {
  if (!live || run.ended()) return without_driver(run);
  const Cluster& cluster = run.cluster();
  const bool lacks_nodes =
      std::ranges::count(run.findings(), "waiting-for-nodes", &Finding::code) > 0;
  if (!cluster.any_up() && !lacks_nodes)
    return run.settings().program() != nullptr
               ? "waits for the agents, which are starting"
               : "waits for the warm Python, which is starting and importing modules";
  if (run.needs_lent_gpus(request))
    return "waits for GPUs that the run was told to leave alone (see stretto set --use-gpus)";
  if (cluster.capacity_for(request) == 0)
    return format("waits for nodes that can hold {}", request.empty() ? "it" : describe(request));
  if (const auto lacking = cluster.shortfall(request)) {
    const std::string& name = lacking->wanted.name;
    const Amount total{name, cluster.total().units(name)};
    return format("waits for {} ({} of {} free, held by {})", describe(lacking->wanted),
                  quantity_text(lacking->available), quantity_text(total), holders_of(run, name));
  }
  const auto& limit = run.settings().max_concurrent;
  if (limit && std::cmp_greater_equal(run.running().size(), *limit)) {
    return format("waits for {}={} (held by {})", run.settings().name_of("max_concurrent_trials"),
                  *limit, holders_of(run, ""));
  }
  if (!run.borrowers().empty()) {
    return format("waits while room is kept for the workers of {}",
                  run.id_of(run.borrowers().front()));
  }
  const auto& pending = run.pending();
  if (!pending.empty() && !cluster.has_room(run.trial(*pending.begin()).request)) {
    return format("waits while room is kept for {}, which is larger and came first",
                  run.id_of(*pending.begin()));
  }
  return cluster.has_room(request) ? "waits for its turn, which is next"
                                   : format("waits for room for {}", describe(request));
}

}  // namespace

std::string waiting_reason(const RunState& run, const Trial& trial, bool live) {
  if (trial.is_final()) return "";
  if (!live) return without_driver(run);
  if (trial.awaits_loan()) return reason_for(run, trial.allocation->request(), live);
  if (trial.order == Order::hold) {
    return trial.status == TrialStatus::running
               ? "pauses at its next report at which no work would be lost"
               : "was paused by you, and waits for stretto continue";
  }
  if (trial.status == TrialStatus::running) return "";
  if (trial.status == TrialStatus::paused) {
    return format("waits for the scheduler to promote it (paused after {})",
                  count_of(static_cast<double>(trial.sequence()), "result"));
  }
  if (trial.suspension && !(trial.last && trial.last->requeues)) {
    return format("is promoted, and waits for room on {}, where its process is suspended",
                  run.cluster().spec(trial.node()).hostname);
  }
  return reason_for(run, trial.request, live);
}

std::string queue_summary(const RunState& run, bool live) {
  const auto planned = run.planned_trials();
  const std::size_t undrawn =
      planned && run.has_undrawn_trials() ? *planned - run.trials().size() : 0;
  const std::size_t queued = run.pending().size() + undrawn;
  if (planned && queued == 0) return "";
  const Request& request =
      run.pending().empty() ? run.settings().request : run.trial(*run.pending().begin()).request;
  return format("{} queued; the next {}", planned ? std::to_string(queued) : "More are",
                reason_for(run, request, live));
}

}  // namespace stretto
