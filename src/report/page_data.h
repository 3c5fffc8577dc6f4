// What the dashboard's scripts, in web/, are given.
#pragma once

#include <optional>

#include "report/run_history.h"
#include "view/parameters.h"

namespace stretto {

// The columns of the page's table, and a trial's row in it.
struct TrialRows {
  explicit TrialRows(const RunState& state);
  Value row_of(const Trial& trial, double reported_at) const;

  const RunState& run;
  std::vector<ParameterColumn> parameters;
  // The objectives, and then other numbers in the order in which they were reported.
  std::vector<std::string> metrics;
};

// Pass the same `history` again for the same run, and only what is new is read.
Dict page_data(RunView& view, std::optional<RunHistory>& history, const KeptTrials& kept = {});
// The details include the last `log_bytes` of each stream.
Value trial_details(const RunView& view, TrialId id,
                    std::size_t log_bytes = std::size_t{64} << 10U);

}  // namespace stretto
