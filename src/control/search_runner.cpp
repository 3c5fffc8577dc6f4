#include "control/search_runner.h"

namespace stretto {
namespace {

// Bounds memory while a long journal is replayed, or a searcher is slower than the reports.
constexpr std::size_t kMostUntold = 4096;

}  // namespace

SearchRunner::SearchRunner(EventLoop& loop, std::shared_ptr<Searcher> searcher)
    : loop_(loop), searcher_(std::move(searcher)), learns_(searcher_->learns()) {}

void SearchRunner::observe(const Entry& entry) {
  if (!learns_) return;
  untold_.push_back(entry);
  if (untold_.size() >= kMostUntold) submit_entries();
}

void SearchRunner::flush() {
  if (thread_.backlog() == 0) submit_entries();
}

void SearchRunner::finish() {
  submit_entries();
  thread_.wait_until_idle();
}

void SearchRunner::request(TrialId trial, Advice advice) {
  if (!learns_) {
    answer_ = searcher_->suggest(trial);
    return;
  }
  submit_entries();
  thread_.submit([this, trial, advice = std::move(advice)] {
    searcher_->on_advice(advice);
    loop_.post([this, suggestion = searcher_->suggest(trial)] { answer_ = suggestion; });
  });
}

void SearchRunner::submit_entries() {
  if (untold_.empty()) return;
  thread_.submit([this, entries = std::exchange(untold_, {})] {
    for (const Entry& entry : entries) tell(*searcher_, entry);
  });
}

}  // namespace stretto
