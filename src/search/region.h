#pragma once

#include "search/minimise.h"
#include "space/encoding.h"

namespace stretto {

// The part of the unit cube in which a model looks for its next point. It never limits a category.
class Region {
 public:
  // The whole cube.
  explicit Region(const Encoding& encoding);
  // What lies within `reach` of the centre on each axis, or within one cell if that is more.
  Region(const Encoding& encoding, const Point& centre, double reach);

  const Box& box() const { return box_; }
  // These give snapped points.
  Point draw(Random& random) const;
  Point nearest_to(Point point, Random& random) const;

 private:
  const Encoding& encoding_;
  Box box_;
};

}  // namespace stretto
