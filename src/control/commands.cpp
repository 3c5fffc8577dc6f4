// What the controller does for each of the engine's commands.
#include <algorithm>

#include "control/controller.h"
#include "core/error.h"
#include "os/files.h"

namespace stretto {

void Controller::perform_commands() {
  while (auto command = engine_.take_command())
    std::visit([this](auto& body) { perform(std::move(body)); }, *command);
}

void Controller::perform(Entry entry) {
  // The closing record vouches for the files.
  if (std::holds_alternative<RunEnded>(entry.fact)) {
    journal_->flush();
    files_.finish();
  }
  journal_->append(entry);
  files_.observe(entry);
  console_.observe(entry);
  search_.observe(entry);
  if (FrontEndScheduler* scheduler = frontend_.scheduler()) scheduler->tell(entry);
  if (uploader_) {
    uploader_->observe(entry);
  } else if (const auto* removed = std::get_if<CheckpointRemoved>(&entry.fact)) {
    to_delete_.push_back(format("{}/{}", state().trial(removed->trial).path_in(location_.folder),
                                checkpoint_name(removed->index)));
  }
  if (const auto* instructed = std::get_if<Instructed>(&entry.fact)) on_instructed(*instructed);
  if (!options_.searcher && outdates_searcher(entry)) renew_searcher();
  if (needs_.observe) unobserved_.push_back(std::move(entry));
}

void Controller::on_instructed(const Instructed& instructed) {
  to_delete_.push_back(inbox_file(public_location(), instructed.id));
  if (uploader_) uploader_->hurry();
}

void Controller::renew_searcher() {
  lease_->confirm();
  journal_->flush();
  search_.start_again(make_searcher(state().settings()), location_);
}

void Controller::perform(CommitCheckpoint commit) {
  const Trial& trial = state().trial(commit.attempt.trial);
  // Workers sync what they write themselves, and this side what has come through an agent.
  const bool is_synced = std::ranges::all_of(trial.placement, [&](const RankPlacement& rank) {
    return fleet_->shares_storage(rank.node);
  });
  commits_.submit([this, commit = std::move(commit), is_synced,
                   folder = trial.path_in(location_.folder)]() -> Background::Answer {
    journal_->require_in_place();
    if (!is_synced) sync_tree(format("{}/{}", folder, staging_name(commit.attempt.number)));
    commit_staging(folder, commit.attempt.number, commit.ranks, commit.index);
    sync_path(folder);
    return [this, attempt = commit.attempt] { feed(CheckpointCommitted{attempt}); };
  });
}

// A restore downloads no checkpoint until a trial starts from it.
void Controller::perform(FetchCheckpoint fetch) {
  fetches_.submit([this, fetch = std::move(fetch)]() -> Background::Answer {
    if (options_.store.store && !path_exists(fetch.path)) {
      const auto warn = [this](const std::string& line) {
        loop_.post([this, line] { console_.warn(line); });
      };
      StoreSync{options_.store, location_.folder, address_, warn,
                [this] { return fetches_.is_closing(); }}
          .download(fetch.path);
    }
    return [this, answer = CheckpointFetched{fetch.attempt, path_exists(fetch.path)}] {
      // If the whole folder is gone, that is the error, and not the checkpoint.
      if (!answer.found) journal_->require_in_place();
      feed(answer);
    };
  });
}

void Controller::perform(Explore request) {
  fits_.submit([this, request = std::move(request)]() mutable -> Background::Answer {
    request.clone.config = request.fit_config(request.random);
    return [this, clone = std::move(request.clone), seed = request.random.bits()] {
      if (!engine_.finished()) feed(maker_.make_clone(clone, seed));
    };
  });
}

void Controller::perform(const Refit& refit) {
  fits_.submit([this, task = refit.task]() -> Background::Answer {
    return [this, forecast = std::make_shared<Forecast>(make_forecast(std::move(*task)))] {
      feed(Forecasted{forecast});
    };
  });
}

void Controller::perform(AskStop ask) {
  FrontEnd::Review review = frontend_.review(ask.sent.attempt.trial, ask.sent.report);
  feed(StopAnswer{std::move(ask.sent), review.stop, std::move(review.wanted)});
  ask_whether_to_end();
}

void Controller::perform(AskVerdict ask) {
  const Verdict verdict = frontend_.scheduler()->judge(ask.sent.attempt.trial, ask.sent.report);
  feed(VerdictAnswer{std::move(ask.sent), verdict});
}

// All the entries of a burst share one write, and only then do the answers leave.
void Controller::commit_batch() {
  lease_->confirm();
  journal_->flush();
  if (needs_.observe_first) let_frontend_observe();
  for (Send& send : outbox_) fleet_->queue(send.node, std::move(send.message));
  outbox_.clear();
  sending_ = fleet_ && fleet_->flush();
  let_frontend_observe();
  if (to_delete_.empty()) return;
  journal_->after_sync([this, paths = std::exchange(to_delete_, {})] {
    for (const std::string& path : paths) {
      try {
        remove_wholly(path);
      } catch (const Error& error) {
        // What stays only takes space, which is no reason to stop the run.
        loop_.post([this, why = std::string(error.what())] {
          console_.warn(why + " It is no longer needed.");
        });
      }
    }
  });
}

void Controller::let_frontend_observe() {
  if (unobserved_.empty()) return;
  // Callbacks look at a trial's folder when it starts and when it ends.
  const bool only_reports = std::ranges::all_of(
      unobserved_, [](const Entry& entry) { return std::holds_alternative<Reported>(entry.fact); });
  if (!only_reports) files_.finish();
  for (const TrialId trial : frontend_.observe(std::exchange(unobserved_, {}))) {
    for (Send& send : outbox_) {
      auto* reply = std::get_if<Reply>(&send.message);
      if (reply != nullptr && reply->attempt.trial == trial) reply->wants_checkpoint = true;
    }
  }
}

}  // namespace stretto
