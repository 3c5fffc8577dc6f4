#include "search/simd.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

// Other processors have one set of vector instructions, which the compiler uses as it is.
#if defined(__x86_64__) && defined(__GLIBC__)
#define STRETTO_DISPATCHED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define STRETTO_DISPATCHED
#endif

namespace stretto::simd {
namespace {

// The C library's exp is a call, which no loop around it vectorises. The error is below 1e-13.
[[gnu::always_inline]] inline double exponential(double x) {
  constexpr double kRounder = 0x1.8p52;
  x = x < -700 ? -700 : x;
  x = x > 700 ? 700 : x;
  const double shifted = (x * std::numbers::log2e) + kRounder;
  const double rest = x - ((shifted - kRounder) * std::numbers::ln2);
  double series = 1. / 39916800;
  for (const double factorial : {3628800., 362880., 40320., 5040., 720., 120., 24., 6., 2., 1., 1.})
    series = (series * rest) + (1 / factorial);
  return series * std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1023) << 52U);
}

// A fixed number of partial sums, whatever the width of a register.
[[gnu::always_inline]] inline double sum_of_products(const double* left, const double* right,
                                                     std::size_t count) {
  using Lanes = double __attribute__((vector_size(32)));
  Lanes low{};
  Lanes high{};
  std::size_t at = 0;
  const auto add_four = [&](Lanes& sums, std::size_t from) __attribute__((always_inline)) {
    Lanes first;
    Lanes second;
    // The numbers are not aligned as a vector must be. Each copy compiles to one load.
    std::memcpy(&first, left + from, sizeof first);
    std::memcpy(&second, right + from, sizeof second);
    sums += first * second;
  };
  for (; at + 8 <= count; at += 8) {
    add_four(low, at);
    add_four(high, at + 4);
  }
  low += high;
  double sum = (low[0] + low[1]) + (low[2] + low[3]);
  for (; at < count; ++at) sum += left[at] * right[at];
  return sum;
}

}  // namespace

STRETTO_DISPATCHED
void add_squared_gaps(Reals sums, ConstReals column, double x, double weight, double absent) {
  for (std::size_t at = 0; at < sums.size(); ++at) {
    const double gap = column[at] - x;
    sums[at] += std::isnan(gap) ? absent : weight * gap * gap;
  }
}

STRETTO_DISPATCHED
void add_mismatches(Reals sums, ConstReals column, double x, double weight, double absent) {
  for (std::size_t at = 0; at < sums.size(); ++at) {
    const double present = column[at] == x ? 0 : weight;
    sums[at] += std::isnan(column[at]) ? absent : present;
  }
}

STRETTO_DISPATCHED
void add_scaled(Reals sums, ConstReals column, double weight) {
  for (std::size_t at = 0; at < sums.size(); ++at) sums[at] += weight * column[at];
}

STRETTO_DISPATCHED
void scale_by_mass_inside(Reals products, ConstReals centres, double bandwidth) {
  // The logistic function at 1.702 z is within 0.01 of the normal distribution at z.
  const double rate = 1.702 / std::max(bandwidth, 0.005);
  const double whole = exponential(-rate);
  for (std::size_t at = 0; at < products.size(); ++at) {
    const double odds = exponential(-rate * centres[at]);
    const double mass = odds * (1 - whole) / ((1 + odds) * (odds + whole));
    products[at] *= std::isnan(centres[at]) ? 1 : mass;
  }
}

STRETTO_DISPATCHED
void decay(Reals values) {
  for (double& value : values) value = exponential(-value);
}

STRETTO_DISPATCHED
void matern(Reals values, Reals slopes) {
  for (std::size_t at = 0; at < values.size(); ++at) {
    const double distance = std::sqrt(5 * values[at]);
    const double falloff = exponential(-distance);
    values[at] = (1 + distance + (values[at] * (5. / 3))) * falloff;
    slopes[at] = (-5. / 6) * (1 + distance) * falloff;
  }
}

STRETTO_DISPATCHED
double place_among(ConstReals values, double own) {
  std::int64_t halves = -1;
  for (const double value : values) halves += (value < own ? 1 : 0) + (value <= own ? 1 : 0);
  return static_cast<double>(halves) / 2;
}

STRETTO_DISPATCHED
double dot(ConstReals left, ConstReals right) {
  return sum_of_products(left.data(), right.data(), left.size());
}

STRETTO_DISPATCHED
void solve_lower(ConstReals lower, std::size_t stride, Reals b) {
  for (std::size_t row = 0; row < b.size(); ++row) {
    const double* entries = &lower[row * stride];
    b[row] = (b[row] - sum_of_products(entries, b.data(), row)) / entries[row];
  }
}

STRETTO_DISPATCHED
void solve_lower_transposed(ConstReals lower, std::size_t stride, Reals b) {
  for (std::size_t row = b.size(); row-- > 0;) {
    const double* entries = &lower[row * stride];
    const double solved = b[row] /= entries[row];
    for (std::size_t at = 0; at < row; ++at) b[at] -= solved * entries[at];
  }
}

STRETTO_DISPATCHED
void descend(std::span<std::uint8_t> leaves, std::span<const std::uint8_t> bins, std::uint8_t first,
             std::uint8_t last) {
  for (std::size_t at = 0; at < leaves.size(); ++at) {
    const bool outside = bins[at] < first || bins[at] > last;
    leaves[at] = static_cast<std::uint8_t>((2 * leaves[at]) + (outside ? 1 : 0));
  }
}

}  // namespace stretto::simd
