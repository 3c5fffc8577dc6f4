#include "control/search_runner.h"

#include "journal/reader.h"

namespace stretto {
namespace {

// Bounds memory while a long journal is replayed, or a searcher is slower than the reports.
constexpr std::size_t kMostUntold = 4096;

}  // namespace

SearchRunner::SearchRunner(EventLoop& loop, std::shared_ptr<Searcher> searcher, std::uint64_t seed)
    : loop_(loop), searcher_(std::move(searcher)), seed_(seed), uses_thread_(searcher_->learns()) {}

void SearchRunner::observe(const Entry& entry) {
  ++observed_;
  if (!uses_thread_) {
    if (concerns_any_searcher(entry)) tell(*searcher_, entry);
    return;
  }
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

void SearchRunner::start_again(std::shared_ptr<Searcher> searcher, const RunLocation& location) {
  // Reading a long journal would hold the run up.
  uses_thread_ = true;
  untold_.clear();
  thread_.submit([this, searcher = std::move(searcher), location, count = observed_] {
    searcher_ = searcher;
    read_journal(location, [&, left = count](Entry&& entry, std::string_view) mutable {
      const Entry next = std::move(entry);
      tell(*searcher_, next);
      return --left > 0;
    });
  });
}

void SearchRunner::request(Prepare prepare) {
  if (prepare.config || !uses_thread_) {
    answer_ = prepare.config ? *std::move(prepare.config) : answer_to(prepare, *searcher_, seed_);
    return;
  }
  submit_entries();
  thread_.submit([this, prepare = std::move(prepare)] {
    loop_.post(
        [this, suggestion = answer_to(prepare, *searcher_, seed_)] { answer_ = suggestion; });
  });
}

void SearchRunner::submit_entries() {
  if (untold_.empty()) return;
  thread_.submit([this, entries = std::exchange(untold_, {})] {
    for (const Entry& entry : entries) tell(*searcher_, entry);
  });
}

}  // namespace stretto
