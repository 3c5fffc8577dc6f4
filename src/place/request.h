#pragma once

#include <algorithm>

#include "place/resources.h"

namespace stretto {

// How a gang's ranks lie on nodes. The strict ones wait rather than lie otherwise.
enum class Spread : std::uint8_t { pack, strict_pack, spread, strict_spread };

// What a trial asks for: one process, or a gang of them that starts all at once or not at all.
struct Request {
  Resources each;
  // 0 for a lone process. A gang of one still has a rank and a process group.
  std::uint32_t ranks = 0;
  Spread spread = Spread::pack;

  bool empty() const { return each.amounts.empty(); }
  bool is_gang() const { return ranks > 0; }
  std::uint32_t processes() const { return std::max(ranks, 1U); }
  // All that it takes of one node. Shared GPUs count as the whole ones that they need.
  Resources total() const;
  bool operator==(const Request&) const = default;
};

Request make_request(const NamedQuantities& quantities);
// `strategy` is spelt as in Ray: PACK, STRICT_PACK, SPREAD or STRICT_SPREAD.
Request make_gang_request(const NamedQuantities& each, std::int64_t ranks,
                          std::string_view strategy = "PACK");

// "2 CPUs", "4 workers of 1 GPU".
std::string describe(const Request& request);

}  // namespace stretto
