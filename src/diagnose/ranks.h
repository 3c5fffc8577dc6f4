#pragma once

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// What the ranks' latest stats show. `has_reported` is also true once they have ended. Before that,
// a rank may have read only its validation data.
std::vector<Finding> review_ranks(const RunState& run, const Trial& trial,
                                  const std::vector<RankStats>& rank_stats, bool has_reported);

// `evidence` says who waits for whom. `ended` is whether the attempt was stopped for it.
Finding ranks_out_of_step(const RunState& run, const Trial& trial, const std::string& evidence,
                          std::string stacks, bool ended);

// "Rank 2", "Ranks 0, 1 and 5 more".
std::string ranks_text(const std::vector<std::uint32_t>& ranks);

}  // namespace stretto
