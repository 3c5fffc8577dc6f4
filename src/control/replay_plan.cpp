#include "control/replay_plan.h"

#include <algorithm>

#include "agent/environment.h"
#include "agent/gpus.h"
#include "core/text.h"
#include "engine/launch_orders.h"
#include "journal/reader.h"
#include "os/process.h"

namespace stretto {
namespace {

// One attempt of the trial.
struct TrialStart {
  // What rank 0 was told, had it been the only rank.
  Launch launch;
  std::uint32_t processes = 1;
  // The position of its first report.
  std::uint64_t first_report = 1;
  bool is_clone = false;
};

TrialStart start_of(const RunState& run, Trial trial, const std::string& folder) {
  Request alone = trial.granted();
  const std::uint32_t processes = alone.processes();
  alone.ranks = std::min(alone.ranks, 1U);
  trial.resized = std::make_shared<Request>(alone);
  trial.placement = {RankPlacement{}};
  trial.attempts = std::max(trial.attempts, 1U);
  Launch launch = launch_orders(run, trial, folder).front();
  const std::uint64_t first_report = launch.resume.sequence + 1;
  return {std::move(launch), processes, first_report, trial.inherited.has_value()};
}

// Returns the attempts whose reports make up the trial's history, and then its latest if that has
// made none. The engine's own function makes each launch, from the state that the run had then.
std::vector<TrialStart> starts_of(const RunLocation& location, TrialId id) {
  RunState run;
  std::vector<TrialStart> starts;
  std::optional<TrialStart> latest;
  read_journal(location, [&](Entry&& entry, std::string_view) {
    run.apply(entry);
    const auto* placed = std::get_if<AttemptPlaced>(&entry.fact);
    const auto* sized = std::get_if<Allocated>(&entry.fact);
    if ((placed != nullptr && placed->trial == id && !placed->wakes) ||
        (sized != nullptr && sized->trial == id && sized->cause == Allocated::Cause::resize))
      latest = start_of(run, run.trial(id), location.folder);
    const auto* reported = std::get_if<Reported>(&entry.fact);
    if (reported == nullptr || reported->trial != id || !latest) return true;
    const std::uint64_t sequence = reported->report.sequence;
    // A trial that does not load its checkpoint starts over.
    if (sequence < latest->first_report) latest->launch.resume = {};
    latest->first_report = sequence;
    std::erase_if(starts, [&](const TrialStart& it) { return it.first_report >= sequence; });
    starts.push_back(*std::exchange(latest, std::nullopt));
    return true;
  });
  if (latest) starts.push_back(*std::move(latest));
  if (starts.empty()) starts.push_back(start_of(run, run.trial(id), location.folder));
  return starts;
}

void explain_later_starts(ReplayPlan& plan, const std::vector<TrialStart>& starts,
                          std::string_view option) {
  const auto later = starts.begin() + 1;
  const auto changed = std::find_if(later, starts.end(), [&](const TrialStart& it) {
    return it.first_report > 1 && (it.is_clone || it.launch.config != plan.launch.config);
  });
  if (later != changed && later->first_report > 1) {
    plan.notes.push_back(
        format("The trial went on from a checkpoint after report {}, with new random numbers, so "
               "later reports may differ. {} replays its last start.",
               later->first_report - 1, option));
  }
  if (changed == starts.end()) return;
  plan.stop_at = changed->first_report - 1;
  plan.notes.push_back(format(
      "After report {} the trial went on with {}, so the replay of its first config ends there. {} "
      "replays its last start.",
      *plan.stop_at, changed->is_clone ? "another trial's checkpoint" : "another config", option));
}

void fit_to_this_machine(ReplayPlan& plan) {
  Launch& launch = plan.launch;
  launch.profiles = launch.limits_checkpoints = false;
  if (!get_env("OMP_NUM_THREADS")) launch.threads = default_threads(launch.request);
  const auto wanted = static_cast<std::size_t>((launch.request.units(kGpu) + kWhole - 1) / kWhole);
  if (wanted == 0) return;
  launch.gpu_names = find_gpus(std::nullopt);
  if (launch.gpu_names.size() < wanted) {
    plan.notes.push_back(format("The trial had {}, and the replay has {}.",
                                count_of(static_cast<double>(wanted), "GPU"),
                                launch.gpu_names.size()));
  }
  launch.gpu_names.resize(std::min(wanted, launch.gpu_names.size()));
  launch.rank.visible_gpus = launch.gpu_names;
}

}  // namespace

ReplayPlan plan_replay(const RunView& view, const Trial& trial, bool last_start) {
  const std::vector<TrialStart> starts = starts_of(view.location(), trial.id);
  const TrialStart& start = last_start ? starts.back() : starts.front();
  ReplayPlan plan{start.launch};
  if (trial.status == TrialStatus::terminated && trial.stop_reason != StopReason::returned &&
      trial.last)
    plan.stop_at = trial.sequence();
  if (!last_start) {
    explain_later_starts(plan, starts,
                         view.state().settings().program() != nullptr
                             ? "--last-start"
                             : "last_start=True, or --last-start,");
  }
  if (start.processes > 1) {
    plan.notes.push_back(
        format("The trial had {} workers. The replay has one, with rank 0's seed and a world size "
               "of 1, so its numbers may differ.",
               start.processes));
  }
  fit_to_this_machine(plan);
  return plan;
}

}  // namespace stretto
