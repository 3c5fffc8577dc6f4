#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "core/random.h"
#include "space/space.h"

namespace stretto {

// A config as models see it: one coordinate in [0, 1] for each axis.
using Point = std::vector<double>;

// The coordinate of a parameter in a branch that the config did not take.
constexpr double kInactive = std::numeric_limits<double>::quiet_NaN();
inline bool is_active(double coordinate) { return !std::isnan(coordinate); }

struct Axis {
  // How many values it has, each with a cell of [0, 1]; 0 if there is no end to them.
  double levels = 0;
  // If not, two values are the same or different, and neither near nor far.
  bool ordered = true;
};

// Maps a space without grids onto the unit cube, such that a uniform point is a random config.
// Each domain is an axis, those in every branch of a choice included. Constants and computed
// parameters have none. A choice among numbers is ordered by their size.
class Encoding {
 public:
  explicit Encoding(const Space& space);

  const std::vector<Axis>& axes() const { return axes_; }
  std::size_t width() const { return axes_.size(); }
  // Whether some axis is inactive in some configs.
  bool conditional() const;

  // The one point that stands for the same config: in the middle of its cells, and inactive where
  // the config has no parameter. Coordinates that are needed and inactive are drawn.
  Point snap(const Point& point, Random& random) const;
  Point draw(Random& random) const { return snap(Point(width(), kInactive), random); }

  // Of a snapped point. A computed parameter is left as its handle.
  Value decode(const Point& point) const;
  // A number out of range counts as the nearest in range, and any other stray value as inactive.
  Point encode(const Value& config) const;
  // Whether the config could have been drawn from the space.
  bool holds(const Value& config) const;
  // Some number lies so far out of its range that the config says little of any in the space.
  bool is_far_outside(const Value& config) const;

  // How many configs there are, which may be infinite; and one of them, if it is not.
  double size() const;
  Point point_at(std::uint64_t index) const;

 private:
  struct Node;

  std::vector<Axis> axes_;
  std::shared_ptr<const Node> root_;
};

}  // namespace stretto
