#include "report/page.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "report/selection.h"

// Defined in page_html.cpp.
extern "C" const char stretto_page[];  // NOLINT(*-avoid-c-arrays)

namespace stretto {
namespace {

constexpr std::string_view kDataMark = "\"RUN DATA\"";
// The curves take at most about 6.5 MB more, and the timeline 2.
constexpr std::size_t kMostRowsInFile = 10'000;
constexpr std::size_t kRowBytesInAll = 4'000'000;
constexpr std::size_t kRowAndDetailBytesInAll = 10'500'000;
constexpr std::size_t kLogBytesInAll = std::size_t{4} << 20U;
constexpr std::size_t kLeastLogBytes = 200;
constexpr std::size_t kMostLogBytes = std::size_t{64} << 10U;

// With no "<" in it, the data cannot end the element that holds it.
std::string embedded_json(const Value& data) { return replaced(strict_json(data), "<", "\\u003c"); }

}  // namespace

std::string page_with(const Value& data) {
  return replaced(static_cast<const char*>(stretto_page), kDataMark, embedded_json(data));
}

std::string live_page() { return page_with({}); }

std::string whole_page(RunView& view) {
  const RunState& run = view.state();
  const TrialRows rows(run);
  std::vector<const Trial*> kept;
  std::size_t bytes = 0;
  for (const Trial* trial : trials_by_interest(run, kMostRowsInFile)) {
    if (bytes > kRowBytesInAll) break;
    bytes += embedded_json(rows.row_of(*trial, 0)).size();
    kept.push_back(trial);
  }

  const std::size_t log_bytes = std::clamp(kLogBytesInAll / std::max<std::size_t>(kept.size(), 1),
                                           kLeastLogBytes, kMostLogBytes);
  Dict details;
  KeptTrials is_kept(run.trials().size());
  for (const Trial* trial : kept) {
    is_kept[index_of(trial->id)] = true;
    Value own = trial_details(view, trial->id, trial == kept.front() ? kMostLogBytes : log_bytes);
    const std::size_t size = embedded_json(own).size();
    if (bytes + size > kRowAndDetailBytesInAll) continue;
    bytes += size;
    details.push_back({std::int64_t{index_of(trial->id)}, std::move(own)});
  }
  std::optional<RunHistory> history;
  Dict data = page_data(view, history, is_kept);
  history.reset();
  set(data, "details", std::move(details));
  return page_with(std::move(data));
}

}  // namespace stretto
