// The engine's dealings with a scheduler that the front end runs.
#include "engine/engine.h"

namespace stretto {

void Engine::on_verdict(VerdictAnswer answer) {
  Attempt* attempt = current(answer.report.attempt);
  if (attempt == nullptr) return;
  Decision decision;
  if (answer.verdict == Verdict::stop) decision = kStopEarly;
  if (answer.verdict == Verdict::pause) {
    decision = answer.report.row.can_pause ? kPause : Decision{.wanted_to_pause = true};
  }
  commit_report(std::move(answer.report), *attempt, decision);
}

// It chooses among trials that exist, so some are drawn before their turn.
void Engine::offer_choice() {
  const Experiment& run = experiment();
  const bool may_fit =
      attempts_.empty() || settings_.request.empty() || run.cluster().has_room(settings_.request);
  if (preparing_ || choosing_ || !may_fit || !below_concurrency_limit()) return;
  // A model would suggest worse configs for being asked early.
  const std::string& searcher = settings_.searcher.name;
  const std::size_t ahead = searcher.empty() || searcher == "variants" ? kLookahead : 1;
  if (run.pending().size() < ahead && run.has_undrawn_trials() && !draw_again_at_) {
    draw();
  } else if (!declined() && !(run.pending().empty() && run.paused().empty())) {
    choosing_ = true;
    commands_.emplace_back(AskChoice{});
  }
}

void Engine::on_chosen(const Chosen& chosen) {
  choosing_ = false;
  const std::uint64_t entries = experiment().entry_count();
  const auto waits = [&](TrialId id) {
    return experiment().pending().contains(id) || experiment().paused().contains(id);
  };
  for (const TrialId id : chosen.to_stop) {
    if (waits(id)) change_status({id, TrialStatus::terminated, StopReason::scheduler});
  }
  if (ending_) return;
  // It can hold a paused trial back, but no slot idles while a new one could start.
  if (!chosen.to_run || !waits(*chosen.to_run) || !try_launch(experiment().trial(*chosen.to_run))) {
    launch_pending();
  }
  if (experiment().entry_count() == entries) declined_at_ = entries;
}

bool Engine::declined() const { return declined_at_ == experiment().entry_count(); }

}  // namespace stretto
