#include "report/page.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "state/ranking.h"

// Defined in page_html.cpp.
extern "C" const char stretto_page[];  // NOLINT(*-avoid-c-arrays)

namespace stretto {
namespace {

constexpr std::string_view kDataMark = "\"RUN DATA\"";
constexpr std::size_t kLogBytesInAll = std::size_t{4} << 20U;
constexpr std::size_t kLeastLogBytes = 200;
constexpr std::size_t kMostLogBytes = std::size_t{64} << 10U;

// With no "<" in it, the data cannot end the element that holds it.
std::string page_with(const Value& data) {
  return replaced(static_cast<const char*>(stretto_page), kDataMark,
                  replaced(strict_json(data), "<", "\\u003c"));
}

}  // namespace

std::string live_page() { return page_with({}); }

std::string whole_page(RunView& view) {
  const auto& trials = view.state().trials();
  const std::size_t log_bytes = std::clamp(kLogBytesInAll / std::max<std::size_t>(trials.size(), 1),
                                           kLeastLogBytes, kMostLogBytes);
  const Trial* best = trial_with_best_report(view.state());
  List details;
  for (const Trial& trial : trials)
    details.push_back(trial_details(view, trial.id, &trial == best ? kMostLogBytes : log_bytes));
  std::optional<RunHistory> history;
  Dict data = page_data(view, history);
  set(data, "details", std::move(details));
  return page_with(std::move(data));
}

}  // namespace stretto
