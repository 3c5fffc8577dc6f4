#include "space/sample.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace stretto {
namespace {

constexpr double kMaxGridSize = 0x1p32 - 1;

double draw_between(double lower, double upper, bool log, Random& random) {
  if (!log) return random.uniform(lower, upper);
  return std::clamp(std::exp(random.uniform(std::log(lower), std::log(upper))), lower, upper);
}

std::int64_t draw_integer(const Space& domain, Random& random) {
  const std::int64_t first = to_integer(std::ceil(domain.lower / domain.step));
  const std::int64_t last =
      to_integer(std::floor(domain.upper / domain.step)) - (domain.step == 1 ? 1 : 0);
  std::int64_t multiple = 0;
  if (domain.log) {
    const double draw =
        draw_between(static_cast<double>(first), static_cast<double>(last) + 1, true, random);
    multiple = std::clamp(to_integer(std::floor(draw)), first, last);
  } else {
    const auto start = static_cast<std::uint64_t>(first);
    const std::uint64_t count = static_cast<std::uint64_t>(last) - start + 1;
    multiple = static_cast<std::int64_t>(start + random.below(count));
  }
  return multiple * to_integer(domain.step);
}

List sample_members(const Space& container, std::uint64_t grid_point, Random& random) {
  std::vector<std::size_t> order(container.children.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  if (container.kind == SpaceKind::dict && grid_point > 0) {
    std::ranges::stable_sort(order, {},
                             [&](std::size_t index) { return to_text(container.keys[index]); });
  }
  std::vector<std::uint64_t> points(order.size());
  for (auto index = order.begin(); index != order.end() && grid_point > 0; ++index) {
    const std::uint64_t size = grid_size(container.children[*index]);
    points[*index] = grid_point % size;
    grid_point /= size;
  }
  List members;
  members.reserve(order.size());
  for (std::size_t index = 0; index < order.size(); ++index) {
    // A stream for each member, so that no draw depends on which branch a neighbour took.
    Random own(random.bits());
    members.push_back(sample(container.children[index], points[index], own));
  }
  return members;
}

Value sample_grid(const Space& grid, std::uint64_t grid_point, Random& random) {
  for (const Space& option : grid.children) {
    const std::uint64_t size = grid_size(option);
    if (grid_point < size) return sample(option, grid_point, random);
    grid_point -= size;
  }
  fail(ErrorKind::internal, "A grid point lies outside the grid.");
}

Value sample_dict(const Space& space, std::uint64_t grid_point, Random& random) {
  List values = sample_members(space, grid_point, random);
  Dict dict;
  dict.reserve(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    dict.push_back({space.keys[index], std::move(values[index])});
  }
  return dict;
}

}  // namespace

double round_to_step(double number, double step) {
  if (step == 0) return number;
  double rounded = (std::round(number / step) * step) + 0.0;
  std::array<char, 32> digits{};
  const auto written = std::to_chars(digits.data(), digits.data() + digits.size(), rounded,
                                     std::chars_format::scientific, 14);
  std::from_chars(digits.data(), written.ptr, rounded);
  return rounded;
}

std::int64_t to_integer(double whole) {
  return whole >= 0x1p63 ? INT64_MAX : static_cast<std::int64_t>(whole);
}

std::uint64_t grid_size(const Space& space) {
  const bool alternatives = space.kind == SpaceKind::grid;
  double size = alternatives ? 0 : 1;
  for (const Space& child : space.children) {
    const auto points = static_cast<double>(grid_size(child));
    size = alternatives ? size + points : size * points;
    require(
        size <= kMaxGridSize,
        "The grid has more than {:.0f} points. For some parameters, use choice and more samples.",
        kMaxGridSize);
  }
  return static_cast<std::uint64_t>(size);
}

Value sample(const Space& space, std::uint64_t grid_point, Random& random) {
  switch (space.kind) {
    case SpaceKind::constant:
    case SpaceKind::computed: break;
    case SpaceKind::real: {
      const double draw = draw_between(space.lower, space.upper, space.log, random);
      return std::clamp(round_to_step(draw, space.step), space.lower, space.upper);
    }
    case SpaceKind::integer: return draw_integer(space, random);
    case SpaceKind::normal: {
      const double draw = space.lower + (space.upper * random.normal());
      return round_to_step(space.log ? std::exp(draw) : draw, space.step);
    }
    case SpaceKind::choice:
      return sample(space.children[random.below(space.children.size())], 0, random);
    case SpaceKind::grid: return sample_grid(space, grid_point, random);
    case SpaceKind::list: return sample_members(space, grid_point, random);
    case SpaceKind::tuple: return Tuple{sample_members(space, grid_point, random)};
    case SpaceKind::dict: return sample_dict(space, grid_point, random);
  }
  return space.value;
}

}  // namespace stretto
