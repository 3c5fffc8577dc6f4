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
  // With a range, the above is the least that it takes, and one of these the most.
  Resources most;
  std::uint32_t most_ranks = 0;
  // Sizes differ by multiples of this.
  std::uint32_t step = 1;

  bool empty() const { return each.amounts.empty(); }
  bool is_gang() const { return ranks > 0; }
  std::uint32_t processes() const { return std::max(ranks, 1U); }
  // All that it takes of one node. Shared GPUs count as the whole ones that they need.
  Resources total() const;
  bool operator==(const Request&) const = default;

  // A size counts a gang's ranks, and for a lone process whole units of the leading resource.
  bool is_elastic() const { return most_ranks > ranks || !most.amounts.empty(); }
  // GPUs if their number can change, else the first resource whose amount can.
  std::string_view lead() const;
  std::uint32_t least_size() const { return size_of(*this); }
  std::uint32_t most_size() const;
  // Other resources that have a range keep in step. The result has none.
  Request at(std::uint32_t size) const;
  // The reverse of at().
  std::uint32_t size_of(const Request& sized) const;
  // How much of the leading resource each unit of size takes.
  std::int64_t unit() const { return is_gang() ? each.units(lead()) : kWhole; }
};

Request make_request(const NamedQuantities& quantities);
// `strategy` is spelt as in Ray: PACK, STRICT_PACK, SPREAD or STRICT_SPREAD.
Request make_gang_request(const NamedQuantities& each, std::int64_t ranks,
                          std::string_view strategy = "PACK");

// `most` names the amounts that may grow.
Request with_range(Request least, const NamedQuantities& most, std::int64_t step = 1);
Request with_most_ranks(Request least, std::int64_t most);

// "2 CPUs", "4 workers of 1 GPU", "1 to 8 GPUs".
std::string describe(const Request& request);

}  // namespace stretto
