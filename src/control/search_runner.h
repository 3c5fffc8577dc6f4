#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "os/event_loop.h"
#include "os/task_thread.h"
#include "search/feed.h"

namespace stretto {

// Runs a searcher that learns on a thread of its own, and any other in place.
class SearchRunner {
 public:
  SearchRunner(EventLoop& loop, std::shared_ptr<Searcher> searcher);

  void observe(const Entry& entry);
  // Hands what has been observed to the searcher, unless it is busy. Rethrows what it has thrown.
  void flush();
  void finish();

  // One at a time. The event loop wakes when the answer is there.
  void request(TrialId trial, Advice advice);
  std::optional<Suggestion> take_answer() { return std::exchange(answer_, std::nullopt); }

 private:
  void submit_entries();

  EventLoop& loop_;
  std::shared_ptr<Searcher> searcher_;
  bool learns_;
  std::vector<Entry> untold_;
  std::optional<Suggestion> answer_;
  TaskThread thread_;
};

}  // namespace stretto
