#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "journal/layout.h"
#include "os/event_loop.h"
#include "os/task_thread.h"
#include "search/feed.h"

namespace stretto {

// Runs a searcher that learns on a thread of its own, and any other in place.
class SearchRunner {
 public:
  SearchRunner(EventLoop& loop, std::shared_ptr<Searcher> searcher, std::uint64_t seed);

  void observe(const Entry& entry);
  // Hands what has been observed to the searcher, unless it is busy. Rethrows what it has thrown.
  void flush();
  void finish();
  // Goes on with another searcher, which first learns from the journal, as at a restore. All that
  // has been observed must have been written.
  void start_again(std::shared_ptr<Searcher> searcher, const RunLocation& location);

  // One at a time. The event loop wakes when the answer is there.
  void request(Prepare prepare);
  std::optional<Suggestion> take_answer() { return std::exchange(answer_, std::nullopt); }

 private:
  void submit_entries();

  EventLoop& loop_;
  std::shared_ptr<Searcher> searcher_;
  std::uint64_t seed_;
  bool uses_thread_;
  std::uint64_t observed_ = 0;
  std::vector<Entry> untold_;
  std::optional<Suggestion> answer_;
  TaskThread thread_;
};

}  // namespace stretto
