#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "space/encoding.h"

namespace stretto {

// Points with each coordinate reduced to a small number. Inactive ones have a bin of their own.
class BinnedPoints {
 public:
  static constexpr std::size_t kBins = 33;

  explicit BinnedPoints(const std::vector<Axis>& axes) : axes_(&axes), columns_(axes.size()) {}

  void add(const Point& point);
  std::size_t size() const { return columns_.front().size(); }
  const std::vector<Axis>& axes() const { return *axes_; }
  std::span<const std::uint8_t> column(std::size_t axis) const { return columns_[axis]; }

 private:
  const std::vector<Axis>* axes_;
  std::vector<std::vector<std::uint8_t>> columns_;
};

// Gradient-boosted trees for one quantile of the targets. The nodes of a level share one split, so
// that a tree is a few vector comparisons for all points at once.
class BoostedQuantile {
 public:
  BoostedQuantile(const BinnedPoints& points, std::span<const double> targets, double quantile);

  std::vector<double> predict(const BinnedPoints& points) const;

 private:
  static constexpr std::size_t kDepth = 3;
  static constexpr std::size_t kLeaves = 1U << kDepth;

  // Sets the bins from `first` to `last` apart from the others.
  struct Split {
    std::size_t axis = 0;
    std::uint8_t first = 0;
    std::uint8_t last = BinnedPoints::kBins;
  };
  struct Tree {
    std::array<Split, kDepth> splits;
    std::array<double, kLeaves> values{};
  };

  static Split best_split(const BinnedPoints& points, std::span<const std::uint8_t> leaves,
                          std::size_t leaf_count, std::span<const double> residuals);

  double base_;
  std::vector<Tree> trees_;
};

// The value that this share of the values do not exceed. It reorders them.
double quantile_of(std::span<double> values, double share);

}  // namespace stretto
