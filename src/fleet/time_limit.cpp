#include "fleet/time_limit.h"

#include "core/error.h"

namespace stretto {

TimeLimit::TimeLimit(std::shared_ptr<const Platform> platform)
    : platform_(std::move(platform)), job_(platform_->job().value_or(BatchJob{})) {}

std::optional<std::string> TimeLimit::poll(double unix_seconds) {
  // Without an answer by then, or with an error for one, the limit that is known holds.
  constexpr double kAnswerSeconds = 5;
  if (is_reached_ || !job_.stop_at || unix_seconds < *job_.stop_at) return std::nullopt;
  if (!answer_.valid()) {
    asked_at_ = unix_seconds;
    answer_ = std::async(std::launch::async, [platform = platform_, known = job_.stop_at] {
      try {
        return platform->read_stop_time();
      } catch (const Error&) {
        return known;
      }
    });
  }
  if (answer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    job_.stop_at = answer_.get();
    if (!job_.stop_at || unix_seconds < *job_.stop_at) return std::nullopt;
  } else if (unix_seconds < asked_at_ + kAnswerSeconds) {
    return std::nullopt;
  }
  is_reached_ = true;
  return format(
      "{} is about to reach its time limit, so the run stops with all results kept. It carries on "
      "if the job is requeued.",
      job_.name);
}

}  // namespace stretto
