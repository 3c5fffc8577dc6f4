#include "data/feed.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/error.h"

namespace stretto {
namespace {

constexpr std::size_t kSlabsAhead = 2;
// The limit keeps the first batch of narrow rows from waiting for a huge slab.
constexpr std::int64_t kMostSlabRows = 262'144;

}  // namespace

Feed::Feed(Layout record, const FeedOptions& options, BufferPool::Allocate allocate)
    : record_(std::move(record)),
      options_(options),
      pool_((kSlabsAhead + 2) * static_cast<std::size_t>(options.slab_bytes), std::move(allocate)) {
  require(options.batch_rows >= 1, "batch_size must be at least 1, not {}.", options.batch_rows);
  thread_ = std::thread([this] { work(); });
}

void Feed::Window::add(Stretch stretch) {
  if (stretch.start == stretch.stop) return;
  rows += stretch.stop - stretch.start;
  bytes += static_cast<double>(stretch.stop - stretch.start) * stretch.row_bytes;
  stretches.push_back(std::move(stretch));
}

bool Feed::push(std::shared_ptr<const ArrowArray> rows, std::int64_t bytes) {
  const std::int64_t count = rows->length;
  require(rows->n_children == std::ssize(record_.children),
          "A record batch has other columns than the first.");
  require(filling_.stretches.size() < RowRef::kMostArrays,
          "The data comes in too many small parts.");
  if (count > 0)
    filling_.add(
        {std::move(rows), 0, count, static_cast<double>(bytes) / static_cast<double>(count)});
  // The order of a window takes memory too.
  const double held = filling_.bytes + (static_cast<double>(filling_.rows) * sizeof(RowRef));
  if ((!options_.dealt || options_.global_batch > 0) &&
      held >= static_cast<double>(options_.window_bytes) && filling_.rows >= options_.window_rows &&
      filling_.rows / 2 > window_grain())
    return hand_over(cut_window());
  const std::scoped_lock lock(mutex_);
  return !closed_;
}

// Whole batches. More than one stays behind, since the last batch may have to take an extra row.
Feed::Window Feed::cut_window() {
  const std::int64_t batch = window_grain();
  const std::int64_t wanted = (filling_.rows - batch - 1) / batch * batch;
  Window window;
  for (Stretch& stretch : std::exchange(filling_, {}).stretches) {
    const std::int64_t cut = std::min(stretch.stop, stretch.start + wanted - window.rows);
    window.add({stretch.rows, stretch.start, cut, stretch.row_bytes});
    stretch.start = cut;
    filling_.add(std::move(stretch));
  }
  return window;
}

void Feed::finish() {
  filling_.last = true;
  hand_over(std::exchange(filling_, {}));
}

bool Feed::hand_over(Window window) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return closed_ || !draining_; });
  if (closed_) return false;
  draining_ = std::move(window);
  changed_.notify_all();
  return true;
}

void Feed::work() {
  for (bool last = false; !last;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || draining_; });
    if (closed_ || !draining_) return;
    Window window = std::exchange(*draining_, {});
    last = window.last;
    // Releasing an array can wait for Python's lock, so that too happens without ours.
    lock.unlock();
    std::exception_ptr failure;
    try {
      drain(window);
    } catch (...) {
      failure = std::current_exception();
      last = true;
    }
    window = {};
    lock.lock();
    draining_.reset();
    failure_ = failure;
    drained_all_ = last;
    changed_.notify_all();
  }
}

std::vector<RowRef> Feed::order_of(const Window& window) {
  std::vector<RowRef> order;
  order.reserve(static_cast<std::size_t>(window.rows));
  for (std::size_t index = 0; index < window.stretches.size(); ++index) {
    const Stretch& stretch = window.stretches[index];
    for (std::int64_t row = stretch.start; row < stretch.stop; ++row)
      order.emplace_back(index, stretch.rows->offset + row);
  }
  if (options_.seed) shuffle(std::span(order), Random(*options_.seed).stream(windows_++));
  const auto& share = options_.dealt;
  if (const std::int64_t batch = options_.global_batch; share && batch > 0) {
    auto kept = order.begin();
    for (std::int64_t start = 0; start + batch <= window.rows; start += batch) {
      for (std::int64_t row = share->rank; row < batch; row += share->world_size)
        *kept++ = order.begin()[start + row];
    }
    order.erase(kept, order.end());
  } else if (share && share->world_size > 1) {
    const std::int64_t own = share->rows(window.rows);
    for (std::int64_t row = 0; row < own; ++row)
      order.begin()[row] = order.begin()[(row * share->world_size) + share->rank];
    order.erase(order.begin() + own, order.end());
    order.shrink_to_fit();
  }
  return order;
}

std::vector<std::int64_t> Feed::batch_ends(std::int64_t rows_left, std::int64_t most_batches,
                                           bool last) {
  std::vector<std::int64_t> ends;
  for (std::int64_t end = 0;
       end < rows_left && std::ssize(ends) < most_batches && batches_ != options_.batches;) {
    if (options_.drop_last && rows_left - end < options_.batch_rows) break;
    const bool takes_the_rest = ++batches_ == options_.batches && last && !options_.drop_last;
    end = takes_the_rest ? rows_left : std::min(end + options_.batch_rows, rows_left);
    ends.push_back(end);
  }
  return ends;
}

void Feed::drain(const Window& window) {
  if (window.rows == 0) return;
  const std::vector<RowRef> order = order_of(window);
  const double row_bytes = std::max(window.bytes / static_cast<double>(window.rows), 1.0);
  const auto slab_rows =
      static_cast<std::int64_t>(static_cast<double>(options_.slab_bytes) / row_bytes);
  const std::int64_t most_batches =
      std::max({std::min(slab_rows, kMostSlabRows) / options_.batch_rows, options_.prefetch_batches,
                std::int64_t{1}});
  std::vector<const ArrowArray*> arrays(window.stretches.size());
  std::vector<std::int64_t> lengths(arrays.size());
  std::ranges::transform(window.stretches, lengths.begin(),
                         [](const Stretch& it) { return it.rows->offset + it.stop; });
  for (std::span rest(order); true;) {
    Slab slab{.ends = batch_ends(std::ssize(rest), most_batches, window.last)};
    if (slab.ends.empty()) return;
    const auto rows = rest.first(static_cast<std::size_t>(slab.ends.back()));
    rest = rest.subspan(rows.size());
    Selection selection(rows, lengths);
    for (std::size_t column = 0; column < record_.children.size(); ++column) {
      std::ranges::transform(window.stretches, arrays.begin(),
                             [&](const Stretch& it) { return it.rows->children[column]; });
      slab.columns.push_back(gather(record_.children[column], arrays, selection, pool_));
    }
    if (!deliver(std::move(slab))) return;
  }
}

bool Feed::deliver(Slab slab) {
  std::unique_lock lock(mutex_);
  ready_.push_back(std::move(slab));
  changed_.notify_all();
  changed_.wait(lock, [this] { return closed_ || ready_.size() < kSlabsAhead; });
  return !closed_;
}

std::optional<Slab> Feed::next(double seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                    [this] { return closed_ || drained_all_ || !ready_.empty(); });
  if (ready_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return std::nullopt;
  }
  Slab slab = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return slab;
}

bool Feed::exhausted() {
  const std::scoped_lock lock(mutex_);
  return ready_.empty() && !failure_ && (closed_ || drained_all_);
}

void Feed::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

}  // namespace stretto
