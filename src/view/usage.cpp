#include "view/usage.h"

#include <algorithm>

#include "core/text.h"
#include "state/ranking.h"

namespace stretto {

std::string range_advice_text(const RunState& run, const RunEnded& ended) {
  constexpr double kLeastShare = 0.15;
  constexpr double kLeastSeconds = 1;
  const SlotTime& time = ended.slot_time;
  const double total = time.total();
  const double share = total > 0 ? time.idle_no_work / total : 0;
  const double saved = share * (run.latest_time() - run.started_at());
  if (ended.ending != Ending::completed || !run.resizes().empty() || run.trials().size() < 2 ||
      share < kLeastShare || saved < kLeastSeconds)
    return "";
  if (run.has_elastic_trials()) {
    return "No trial grew into the idle slots: its range did not allow it, or a restart would have "
           "cost too much of so short a run.";
  }
  const Request& request = run.trials().back().request;
  const std::int64_t all = run.cluster().total().units(request.lead()) / request.unit();
  const std::uint32_t least = std::max(request.least_size(), 1U);
  return format(
      "The last trials could have used the idle slots. With {}, the run might have been up to {} "
      "({:.0f}%) shorter: an estimate, for trials that checkpoint and scale perfectly.",
      request.is_gang() ? format("num_workers=({}, {})", least, all)
                        : format(R"({{"{}": ({}, {})}} as resources)", request.lead(), least, all),
      duration_text(saved), 100 * share);
}

std::string rank_time_text(const RunState& run) {
  const std::vector<const Trial*> best = leaders(run, 1);
  const auto& trials = run.trials();
  const auto first =
      std::ranges::find_if(trials, [](const Trial& it) { return !it.rank_times.empty(); });
  if (first == trials.end()) return "";
  const Trial& trial = best.empty() ? *first : *best[0];
  std::vector<std::string> lines;
  for (std::size_t rank = 0; rank < trial.rank_times.size(); ++rank) {
    const RankTime& time = trial.rank_times[rank];
    if (time.rows == 0 || time.seconds <= 0) continue;
    lines.push_back(
        format("Rank {}{}: {} waiting for data ({:.0f}%), {} on the rest; {:.0f} rows a second.",
               rank, run.settings().training ? "" : " of " + run.id_of(trial.id),
               duration_text(time.waited_for_data), 100 * time.waited_for_data / time.seconds,
               duration_text(time.seconds - time.waited_for_data),
               static_cast<double>(time.rows) / time.seconds));
  }
  return join(lines, "\n");
}

std::string slot_time_text(const SlotTime& time) {
  const std::vector<std::pair<double, std::string_view>> idle = {
      {time.idle_starting, "while processes started"},
      {time.idle_no_work, "with no trial left to start"},
      {time.idle_limit, "under the limit on concurrent trials"},
      {time.idle_no_fit, "in gaps too small for a queued trial"}};
  const double total = time.total();
  if (total <= 0) return "";
  const auto percent = [&](double seconds) { return format("{:.0f}%", 100 * seconds / total); };
  std::vector<std::string> reasons;
  for (const auto& [seconds, why] : idle) {
    if (seconds / total >= 0.005) reasons.push_back(format("{} {}", percent(seconds), why));
  }
  return format("Slot time: {} training, {} set-up, {} overhead, {} idle{}.",
                percent(time.training), percent(time.set_up), percent(time.overhead),
                percent(time.idle()), reasons.empty() ? "" : format(" ({})", join(reasons, ", ")));
}

std::string memory_use_text(const MemoryUse& use) {
  const auto count = [](std::uint64_t number, std::string_view noun) {
    return count_of(static_cast<double>(number), noun);
  };
  std::vector<std::string> lines;
  if (use.cache_misses > 0) {
    lines.push_back(format("Cache: {} computed, {} shared; at most {}.",
                           count(use.cache_misses, "call"), use.cache_hits,
                           bytes_text(static_cast<double>(use.cached_bytes))));
  }
  if (use.suspensions > 0) {
    lines.push_back(format("Suspended trials: {}, {}; at most {}.", count(use.suspensions, "pause"),
                           count(use.evictions, "eviction"),
                           bytes_text(static_cast<double>(use.suspended_bytes))));
  }
  return join(lines, "\n");
}

}  // namespace stretto
