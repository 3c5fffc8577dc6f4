#include "search/sobol.h"

#include <bit>
#include <boost/random/sobol.hpp>

namespace stretto {

Sobol::Sobol(std::size_t width, Random random) : dimensions_(width) {
  if (width == 0) return;
  // Beyond the table the directions repeat, each with a scrambling of its own.
  const std::size_t tabled = std::min<std::size_t>(width, BOOST_RANDOM_SOBOL_MAX_DIMENSION);
  const boost::random::qrng_detail::sobol_lattice<std::uint32_t, kBits,
                                                  boost::random::default_sobol_table>
      lattice(tabled);
  for (std::size_t index = 0; index < width; ++index) {
    Dimension& dimension = dimensions_[index];
    dimension.shift = static_cast<std::uint32_t>(random.bits());
    for (std::uint32_t digit = 1; digit != 0; digit <<= 1U) {
      // A digit flips itself, and some of those that are less significant.
      const std::uint32_t flips = digit | (static_cast<std::uint32_t>(random.bits()) & (digit - 1));
      for (std::size_t bit = 0; bit < kBits; ++bit) {
        if ((*lattice.iter_at((bit * tabled) + (index % tabled)) & digit) != 0)
          dimension.directions.at(bit) ^= flips;
      }
    }
  }
}

std::vector<double> Sobol::point(std::uint32_t index) const {
  std::vector<double> point;
  point.reserve(dimensions_.size());
  for (const Dimension& dimension : dimensions_) {
    std::uint32_t digits = dimension.shift;
    for (std::uint32_t rest = index; rest != 0; rest &= rest - 1)
      digits ^= dimension.directions.at(static_cast<std::size_t>(std::countr_zero(rest)));
    point.push_back((digits + 0.5) * 0x1p-32);
  }
  return point;
}

}  // namespace stretto
