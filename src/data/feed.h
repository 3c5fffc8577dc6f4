#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "data/gather.h"
#include "data/share.h"

namespace stretto {

struct FeedOptions {
  std::int64_t batch_rows = 256;
  bool drop_last = false;
  // If set, this many batches are made, and the last takes any rows that are left.
  std::optional<std::int64_t> batches;
  // Rows are shuffled within each window.
  std::optional<std::uint64_t> seed;
  // A window closes once it has this many bytes and rows.
  std::int64_t window_bytes = 0;
  std::int64_t window_rows = 0;
  // For data that every rank is given whole: each window is dealt out row by row. So the ranks'
  // batches together are those that one rank would get with a larger batch.
  std::optional<Share> dealt;
  // If set, only whole batches of this size are dealt, each in the same way. Without it, dealing
  // needs all the data in one window.
  std::int64_t global_batch = 0;
  std::int64_t slab_bytes = 8'388'608;
  // How many batches, at least, are kept ready.
  std::int64_t prefetch_batches = 1;
};

// Several batches, gathered at once: a column at a time keeps the reads within one stretch of
// memory.
struct Slab {
  std::vector<Column> columns;
  // The row at which each batch ends.
  std::vector<std::int64_t> ends;
};

// One pass over a rank's data. One thread pushes decoded record batches, a thread of the feed's own
// shuffles and gathers them, and a third takes the slabs. At most two windows are held.
class Feed {
 public:
  Feed(Layout record, const FeedOptions& options, BufferPool::Allocate allocate = {});
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed() { close(); }

  // Waits while a full window is ahead. False once the feed is closed.
  bool push(std::shared_ptr<const ArrowArray> rows, std::int64_t bytes);
  void finish();

  // Returns nothing after the last slab, or if none is ready in time. exhausted() tells which.
  std::optional<Slab> next(double seconds);
  bool exhausted();
  // Wakes whoever waits, and ends the thread.
  void close();

 private:
  struct Stretch {
    std::shared_ptr<const ArrowArray> rows;
    std::int64_t start = 0;
    std::int64_t stop = 0;
    double row_bytes = 0;
  };
  struct Window {
    std::vector<Stretch> stretches;
    std::int64_t rows = 0;
    double bytes = 0;
    bool last = false;

    void add(Stretch stretch);
  };

  std::int64_t window_grain() const { return std::max(options_.global_batch, options_.batch_rows); }
  Window cut_window();
  bool hand_over(Window window);
  void work();
  void drain(const Window& window);
  std::vector<RowRef> order_of(const Window& window);
  std::vector<std::int64_t> batch_ends(std::int64_t rows_left, std::int64_t most_batches,
                                       bool last);
  bool deliver(Slab slab);

  Layout record_;
  FeedOptions options_;
  BufferPool pool_;
  // The pushing thread's.
  Window filling_;
  // The feed's own thread's.
  std::uint64_t windows_ = 0;
  std::int64_t batches_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  // Set until it has been drained.
  std::optional<Window> draining_;
  std::deque<Slab> ready_;
  std::exception_ptr failure_;
  bool drained_all_ = false;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace stretto
