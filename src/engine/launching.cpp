// The engine's choice of which trial gets a free slot.
#include <utility>

#include "core/random.h"
#include "core/text.h"
#include "diagnose/findings.h"
#include "engine/engine.h"
#include "journal/layout.h"

namespace stretto {
namespace {

constexpr double kSearcherPauseSeconds = 0.2;

}  // namespace

void Engine::fill_slots() {
  const Scheduler& scheduler = ledger_.scheduler();
  while (const auto beaten = scheduler.next_to_stop()) {
    change_status({*beaten, TrialStatus::terminated, StopReason::scheduler});
  }
  if (!experiment().cluster().any_up()) return;
  if (frontend_schedules()) {
    offer_choice();
    return;
  }
  launch_pending();
  // Clones come first, while their sources still stand where they were compared.
  if (!exploring_) propose_clone();
  while (below_concurrency_limit() && !ending_ && !exploring_) {
    const auto due = scheduler.next_to_resume(slack());
    if (!due || !try_launch(experiment().trial(*due))) break;
  }
  if (worth_drawing()) draw();
}

bool Engine::new_trials_wait() const {
  return experiment().has_undrawn_trials() || !experiment().pending().empty();
}

// Trials that are still pending when this is asked do not fit.
Slack Engine::slack() const {
  if (!experiment().pending().empty()) return Slack::spare;
  if (experiment().has_undrawn_trials() && !draw_again_at_) return Slack::contested;
  return attempts_.empty() ? Slack::last_call : Slack::spare;
}

void Engine::draw() {
  preparing_ = true;
  commands_.emplace_back(Prepare{static_cast<TrialId>(experiment().trials().size())});
}

bool Engine::below_concurrency_limit() const {
  return !settings_.max_concurrent || std::cmp_less(attempts_.size(), *settings_.max_concurrent);
}

void Engine::launch_pending() {
  const std::size_t may_pass = settings_.request.amounts.empty() ? kLookahead : 0;
  const std::set<TrialId>& pending = experiment().pending();
  std::size_t passed = 0;
  for (auto next = pending.begin();
       next != pending.end() && passed <= may_pass && below_concurrency_limit() && !ending_;) {
    // Step on first: a launch takes the trial out of the set.
    if (!try_launch(experiment().trial(*next++))) ++passed;
  }
}

// True if the trial has left the queue, which it also does when it is refused.
bool Engine::try_launch(const Trial& trial) {
  const Cluster& cluster = experiment().cluster();
  auto placement = cluster.find(trial.request);
  if (!placement) {
    if (cluster.up_count() < options_.expected_nodes) return false;
    const auto refusal = cluster.refusal(trial.request);
    if (!refusal) return false;
    change_status({trial.id, TrialStatus::failed, StopReason::none,
                   Failure{.kind = FailureKind::resources, .message = *refusal}});
    // A run without end could otherwise draw and refuse for ever, and hear nothing else.
    if (!experiment().planned_trials()) draw_again_at_ = now_ + kSearcherPauseSeconds;
    if (settings_.fail_fast) stop_run(Ending::fail_fast);
    return true;
  }
  record(AttemptPlaced{trial.id, *std::move(placement)});
  const auto slots = static_cast<double>(cluster.capacity_for(trial.request));
  slots_ = std::max(slots_, slots);
  slot_clock_.acquire(attempts_[trial.id].share = 1 / slots);

  Launch launch{.attempt = trial.attempt(),
                .trial_id = experiment().id_of(trial.id),
                .trial_name = experiment().name_of(trial),
                .trial_path = text("{}/{}", options_.folder, trial.directory),
                .config = trial.config,
                .request = trial.request};
  for (const std::uint32_t gpu : trial.placement.gpus) {
    launch.gpu_names.push_back(cluster.spec(trial.placement.node).gpu_names.at(gpu));
  }
  if (const KeptCheckpoint* resumed = trial.resume_point()) {
    const Trial& owner = experiment().trial(trial.resumes_from());
    launch.resume = {
        text("{}/{}/{}", options_.folder, owner.directory, checkpoint_name(resumed->index)),
        resumed->sequence, resumed->total_seconds};
  }
  // A resumed trial must not draw its first epochs' random numbers again.
  launch.seed = random_for(settings_.trial_seed, SeedUse::trial, index_of(trial.id))
                    .stream(launch.resume.sequence)
                    .bits();
  send(trial, std::move(launch));
  return true;
}

// A config is drawn as late as possible, so that a searcher knows as much as possible.
bool Engine::worth_drawing() const {
  if (preparing_ || draw_again_at_ || ending_ || !experiment().has_undrawn_trials() ||
      !below_concurrency_limit())
    return false;
  const Cluster& cluster = experiment().cluster();
  const std::size_t waiting = experiment().pending().size();
  if (!settings_.request.amounts.empty()) {
    return waiting == 0 && (attempts_.empty() || cluster.find(settings_.request));
  }
  return waiting == 0 || (waiting < kLookahead && cluster.any_cpu_or_gpu_free());
}

void Engine::on_prepared(TrialCreated created) {
  preparing_ = false;
  record(std::move(created));
}

void Engine::on_not_prepared(NoSuggestion why) {
  preparing_ = false;
  if (why == NoSuggestion::never_again) {
    record(SearchEnded{});
  } else {
    draw_again_at_ = now_ + kSearcherPauseSeconds;
    const double idle = now_ - experiment().latest_time();
    if (attempts_.empty() && idle >= settings_.silence_s) report({searcher_waits(idle), {}});
  }
}

SlotClock::IdleReason Engine::idle_reason() const {
  if (!experiment().cluster().any_up()) return &SlotTime::idle_starting;
  if (ending_ || !has_work()) return &SlotTime::idle_no_work;
  return below_concurrency_limit() ? &SlotTime::idle_no_fit : &SlotTime::idle_limit;
}

}  // namespace stretto
