#include "search/region.h"

#include <algorithm>

namespace stretto {

Region::Region(const Encoding& encoding)
    : encoding_(encoding), box_{Point(encoding.width(), 0), Point(encoding.width(), 1)} {}

Region::Region(const Encoding& encoding, const Point& centre, double reach) : Region(encoding) {
  for (std::size_t index = 0; index < centre.size(); ++index) {
    const Axis& axis = encoding.axes()[index];
    if (!axis.ordered || !is_active(centre[index])) continue;
    const double half_width = std::max(reach, axis.levels > 0 ? 1 / axis.levels : 0);
    box_.lower[index] = std::max(centre[index] - half_width, 0.);
    box_.upper[index] = std::min(centre[index] + half_width, 1.);
  }
}

Point Region::draw(Random& random) const {
  Point point(encoding_.width());
  for (std::size_t index = 0; index < point.size(); ++index)
    point[index] = random.uniform(box_.lower[index], box_.upper[index]);
  return encoding_.snap(point, random);
}

Point Region::nearest_to(Point point, Random& random) const {
  for (std::size_t index = 0; index < point.size(); ++index) {
    if (is_active(point[index]))
      point[index] = std::clamp(point[index], box_.lower[index], box_.upper[index]);
  }
  return encoding_.snap(point, random);
}

}  // namespace stretto
