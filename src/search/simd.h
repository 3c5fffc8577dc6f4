#pragma once

// The models' hot loops. Each is compiled for several instruction sets and chosen when the library
// loads. All versions round alike, so a seed gives the same suggestions whichever is chosen.

#include <cstdint>
#include <span>

namespace stretto::simd {

using Reals = std::span<double>;
using ConstReals = std::span<const double>;

// sums += weight * (column - x)^2, or `absent` where the column is NaN.
void add_squared_gaps(Reals sums, ConstReals column, double x, double weight, double absent = 0);
// sums += weight where the column is not x, or `absent` where it is NaN.
void add_mismatches(Reals sums, ConstReals column, double x, double weight, double absent = 0);
// sums += weight * column.
void add_scaled(Reals sums, ConstReals column, double weight);
// Multiplies by about the share of a normal kernel on each centre that lies in [0, 1].
void scale_by_mass_inside(Reals products, ConstReals centres, double bandwidth);
// Replaces each value by exp(-value).
void decay(Reals values);
// Replaces squared distances by their Matern 5/2 correlation, and gives its derivative by them.
void matern(Reals values, Reals slopes);

// How many values are below one of them, plus half of the others that equal it.
double place_among(ConstReals values, double own);
double dot(ConstReals left, ConstReals right);
// Solve L x = b and L' x = b in place. `lower` holds L's rows, `stride` apart.
void solve_lower(ConstReals lower, std::size_t stride, Reals b);
void solve_lower_transposed(ConstReals lower, std::size_t stride, Reals b);

// Moves each item one level down a tree: leaf = 2 * leaf + (its bin is outside [first, last]).
void descend(std::span<std::uint8_t> leaves, std::span<const std::uint8_t> bins, std::uint8_t first,
             std::uint8_t last);

}  // namespace stretto::simd
