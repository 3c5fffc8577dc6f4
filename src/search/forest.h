#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/random.h"
#include "space/encoding.h"

namespace stretto {

// Extremely randomised regression trees (Geurts et al., 2006): each split is the best of a few
// that are drawn at random. An inactive coordinate lies below all others.
class Forest {
 public:
  struct Prediction {
    double mean = 0;
    // Between the trees.
    double deviation = 0;
  };

  Forest(const std::vector<Axis>& axes, const std::vector<const Point*>& points,
         std::span<const double> targets, Random& random);

  Prediction predict(const Point& point) const;

 private:
  // Sets the coordinates from `low` to `high` apart from the others.
  struct Split {
    std::uint32_t axis = 0;
    float low = 0;
    float high = 0;

    // 1 or 0, without a branch: no branch on these could be predicted.
    std::uint32_t holds(float coordinate) const {
      return static_cast<std::uint32_t>(coordinate >= low) &
             static_cast<std::uint32_t>(coordinate <= high);
    }
  };

  struct Node {
    Split split;
    float value = 0;
    // The child for the points that the split leaves out; the other is the next. 0 in a leaf.
    std::uint32_t children = 0;
  };

  class Grower;

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> roots_;
};

}  // namespace stretto
