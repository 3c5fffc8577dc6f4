// The engine's dealings with a scheduler that the front end runs.
#include "engine/engine.h"

namespace stretto {

void Engine::on_verdict(VerdictAnswer answer) {
  Attempt* attempt = current(answer.sent.attempt);
  if (attempt == nullptr) return;
  Decision decision;
  if (answer.verdict == Verdict::stop) decision = kStopEarly;
  if (answer.verdict == Verdict::pause) {
    decision = answer.sent.report.can_pause ? kPause : Decision{.wanted_to_pause = true};
  }
  commit_report(std::move(answer.sent), *attempt, decision);
}

// It chooses among trials that exist, so some are drawn before their turn.
void Engine::offer_choice() {
  const RunState& run = state();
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
  const std::uint64_t entries = state().entry_count();
  const auto waits = [&](TrialId id) {
    return state().pending().contains(id) || state().paused().contains(id);
  };
  for (const TrialId id : chosen.to_stop) {
    if (waits(id)) change_status({id, TrialStatus::terminated, StopReason::scheduler});
  }
  if (ending_) return;
  // It can hold a paused trial back, but no slot idles while a new one could start.
  if (!chosen.to_run || !waits(*chosen.to_run) || !try_launch(state().trial(*chosen.to_run))) {
    launch_pending();
  }
  if (state().entry_count() == entries) declined_at_ = entries;
}

bool Engine::declined() const { return declined_at_ == state().entry_count(); }

}  // namespace stretto
