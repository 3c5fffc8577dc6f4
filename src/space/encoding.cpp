#include "space/encoding.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "space/gaussian.h"
#include "space/sample.h"

namespace stretto {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
// A normal domain is cut off where this much is left in each tail, at 3.7 deviations.
constexpr double kNormalTail = 1e-4;
// A number is far outside its range if it is out by more than this share of the range.
constexpr double kFarOutside = 0.25;

bool is_plain_number(const Space& option) {
  return option.kind == SpaceKind::constant && option.value.as<bool>() == nullptr &&
         std::isfinite(option.value.number().value_or(kInfinite));
}

// Higher for a better match. An object may come back from the front end pickled differently.
double likeness(const Value& constant, const Value& value) {
  if (constant == value) return 1;
  const bool same_number = constant.number() && constant.number() == value.number();
  return same_number || to_text(constant) == to_text(value) ? 0.5 : -1;
}

}  // namespace

// The numbers of a domain, laid along [0, 1]. With a step they are its multiples, `first` to
// `last`.
class Scale {
 public:
  Scale() = default;
  explicit Scale(const Space& domain)
      : kind_(domain.kind),
        log_(domain.log),
        step_(domain.step),
        first_(domain.lower),
        last_(domain.upper) {
    if (kind_ == SpaceKind::integer) {
      first_ = std::ceil(first_ / step_);
      last_ = std::floor(last_ / step_) - (step_ == 1 ? 1 : 0);
    } else if (counted()) {
      first_ = std::round(first_ / step_);
      last_ = std::round(last_ / step_);
    }
  }

  double levels() const {
    if (kind_ == SpaceKind::normal) return 0;
    return counted() || first_ == last_ ? last_ - first_ + 1 : 0;
  }

  double number_at(double unit) const {
    if (kind_ == SpaceKind::normal) {
      const double z = normal_quantile(std::clamp(unit, kNormalTail, 1 - kNormalTail));
      return round_to_step(log_ ? std::exp(first_ + (last_ * z)) : first_ + (last_ * z), step_);
    }
    const double along = std::lerp(warp(first_), warp(end()), unit);
    const double number = std::clamp(log_ ? std::exp(along) : along, first_, last_);
    return counted() ? std::floor(number) * step_ : number;
  }

  double unit_of(double number) const {
    if (kind_ == SpaceKind::normal)
      return normal_cdf((warp(log_ ? std::max(number, 0.0) : number) - first_) / last_);
    if (first_ == end()) return 0.5;
    number = std::clamp(counted() ? std::round(number / step_) : number, first_, last_);
    const double along = counted() ? std::midpoint(warp(number), warp(number + 1)) : warp(number);
    return ((along / 2) - (warp(first_) / 2)) / ((warp(end()) / 2) - (warp(first_) / 2));
  }

  bool is_far_from(double number) const {
    if (kind_ == SpaceKind::normal) return false;
    const double along = warp(counted() ? number / step_ : number);
    const double margin = kFarOutside * (warp(end()) - warp(first_));
    return std::isnan(along) || along < warp(first_) - margin || along > warp(end()) + margin;
  }

  double snap(double unit) const {
    return step_ == 0 && levels() == 0 ? unit : unit_of(number_at(unit));
  }
  double unit_of_level(double level) const { return unit_of((first_ + level) * step_); }
  bool holds(double number) const {
    return kind_ == SpaceKind::normal ||
           std::abs(number_at(unit_of(number)) - number) <= 1e-9 * std::abs(number);
  }

  Value value_at(double unit) const {
    const double number = number_at(unit);
    return kind_ == SpaceKind::integer ? Value(to_integer(number)) : round_to_step(number, step_);
  }

 private:
  bool counted() const { return step_ > 0 && kind_ != SpaceKind::normal; }
  double end() const { return counted() ? last_ + 1 : last_; }
  double warp(double number) const { return log_ ? std::log(number) : number; }

  SpaceKind kind_ = SpaceKind::real;
  bool log_ = false;
  double step_ = 0;
  double first_ = 0;
  double last_ = 0;
};

// A part of the space. It is a domain, a choice or a container, or else fixed.
struct Encoding::Node {
  SpaceKind kind = SpaceKind::constant;
  Value value;
  List keys;
  std::vector<Node> children;
  Scale scale;
  std::size_t axis = 0;
  bool among_numbers = false;
  double size = 1;

  Node(const Space& space, std::vector<Axis>& axes)
      : kind(space.kind), value(space.value), keys(space.keys), axis(axes.size()) {
    require(kind != SpaceKind::grid,
            "This searcher chooses every value itself, so it cannot follow a grid_search. Use "
            "tune.choice for that parameter, or leave search_alg out.");
    if (is_domain()) {
      scale = Scale(space);
      axes.push_back({scale.levels(), true});
      size = scale.levels() == 0 ? kInfinite : scale.levels();
    } else if (kind == SpaceKind::choice) {
      add_options(space.children, axes);
    } else {
      for (const Space& member : space.children) size *= children.emplace_back(member, axes).size;
    }
  }

  void add_options(const std::vector<Space>& options, std::vector<Axis>& axes) {
    axes.emplace_back();
    size = 0;
    for (const Space& option : options) size += children.emplace_back(option, axes).size;
    among_numbers = std::ranges::all_of(options, is_plain_number);
    if (among_numbers)
      std::ranges::stable_sort(children, {}, [](const Node& each) { return each.value.number(); });
    axes[axis] = {static_cast<double>(children.size()), among_numbers};
  }

  bool is_domain() const {
    return kind == SpaceKind::real || kind == SpaceKind::integer || kind == SpaceKind::normal;
  }
  bool is_fixed() const { return kind == SpaceKind::constant || kind == SpaceKind::computed; }
  std::size_t option_at(double unit) const {
    const auto count = static_cast<double>(children.size());
    return static_cast<std::size_t>(std::min(unit * count, count - 1));
  }
  double unit_of_option(std::size_t option) const {
    return (static_cast<double>(option) + 0.5) / static_cast<double>(children.size());
  }
  const Value* member_of(const Value& container, std::size_t index) const {
    return container.child(kind == SpaceKind::dict ? keys[index]
                                                   : Value(static_cast<std::int64_t>(index)));
  }

  bool has_axes() const {
    return is_domain() || kind == SpaceKind::choice ||
           std::ranges::any_of(children, &Node::has_axes);
  }
  bool conditional() const {
    return std::ranges::any_of(children,
                               kind == SpaceKind::choice ? &Node::has_axes : &Node::conditional);
  }

  void snap(const Point& given, Random& random, Point& out) const {
    if (!is_domain() && kind != SpaceKind::choice) {
      for (const Node& member : children) member.snap(given, random, out);
      return;
    }
    const double unit = is_active(given[axis]) ? std::clamp(given[axis], 0., 1.) : random.uniform();
    out[axis] = is_domain() ? scale.snap(unit) : unit_of_option(option_at(unit));
    if (!is_domain()) children[option_at(unit)].snap(given, random, out);
  }

  Value decode(const Point& point) const {
    if (is_fixed()) return value;
    if (is_domain()) return scale.value_at(point[axis]);
    if (kind == SpaceKind::choice) return children[option_at(point[axis])].decode(point);
    if (kind == SpaceKind::dict) {
      Dict dict;
      dict.reserve(keys.size());
      for (const Node& member : children) dict.push_back({keys[dict.size()], member.decode(point)});
      return dict;
    }
    List members;
    for (const Node& member : children) members.push_back(member.decode(point));
    return kind == SpaceKind::list ? Value(std::move(members)) : Tuple{std::move(members)};
  }

  // How well `given` fits here: that of its worst part, and below 0 if it cannot be from here.
  double fit(const Value& given) const {
    if (kind == SpaceKind::constant) return likeness(value, given);
    if (kind == SpaceKind::computed) return 0;
    if (is_domain()) return given.number() && scale.holds(*given.number()) ? 0.75 : -1;
    if (kind == SpaceKind::choice) return best_option(given).second;
    const Dict* dict = given.as<Dict>();
    const List* list = given.sequence();
    const bool same_shape = kind == SpaceKind::dict
                                ? dict != nullptr && dict->size() == keys.size()
                                : list != nullptr && list->size() == children.size();
    double worst = same_shape ? 1 : -1;
    for (std::size_t index = 0; index < children.size() && worst >= 0; ++index) {
      const Value* member = member_of(given, index);
      worst = std::min(worst, member == nullptr ? -1 : children[index].fit(*member));
    }
    return worst;
  }

  std::pair<std::size_t, double> best_option(const Value& given) const {
    const auto number = among_numbers ? given.number() : std::nullopt;
    std::pair<std::size_t, double> best{0, -kInfinite};
    for (std::size_t option = 0; option < children.size() && best.second < 1; ++option) {
      const Node& child = children[option];
      double quality = 0;
      if (!number) {
        quality = child.fit(given);
      } else {
        quality = child.value == given ? 1 : -std::abs(child.value.number().value_or(0) - *number);
      }
      if (quality > best.second) best = {option, quality};
    }
    return best;
  }

  void encode(const Value& given, Point& out) const {
    if (is_domain()) {
      if (const auto number = given.number()) out[axis] = scale.unit_of(*number);
    } else if (kind == SpaceKind::choice) {
      const auto [option, quality] = best_option(given);
      if (quality < 0 && !(among_numbers && given.number())) return;
      out[axis] = unit_of_option(option);
      children[option].encode(given, out);
    } else {
      for (std::size_t index = 0; index < children.size(); ++index) {
        if (const Value* member = member_of(given, index)) children[index].encode(*member, out);
      }
    }
  }

  // Constants are not compared, since an object may come back from the front end as another.
  bool holds(const Value& given) const {
    if (is_domain() || kind == SpaceKind::choice) return fit(given) >= 0;
    for (std::size_t index = 0; index < children.size(); ++index) {
      const Value* member = member_of(given, index);
      if (member != nullptr && !children[index].holds(*member)) return false;
    }
    return true;
  }

  bool is_far_from(const Value& given) const {
    if (is_domain()) return given.number() && scale.is_far_from(*given.number());
    // A config that fits no branch is encoded without that part.
    if (kind == SpaceKind::choice) return false;
    for (std::size_t index = 0; index < children.size(); ++index) {
      const Value* member = member_of(given, index);
      if (member != nullptr && children[index].is_far_from(*member)) return true;
    }
    return false;
  }

  void locate(double index, Point& out) const {
    if (is_domain()) out[axis] = scale.unit_of_level(index);
    for (std::size_t at = 0; at < children.size() && index >= 0; ++at) {
      const Node& child = children[at];
      if (kind != SpaceKind::choice) {
        child.locate(std::fmod(index, child.size), out);
        index = std::floor(index / child.size);
        continue;
      }
      if (index < child.size) {
        out[axis] = unit_of_option(at);
        child.locate(index, out);
      }
      index -= child.size;
    }
  }
};

Encoding::Encoding(const Space& space) : root_(std::make_shared<const Node>(space, axes_)) {}

bool Encoding::conditional() const { return root_->conditional(); }

Point Encoding::snap(const Point& point, Random& random) const {
  Point snapped(width(), kInactive);
  root_->snap(point, random, snapped);
  return snapped;
}

Value Encoding::decode(const Point& point) const { return root_->decode(point); }

Point Encoding::encode(const Value& config) const {
  Point point(width(), kInactive);
  root_->encode(config, point);
  return point;
}

bool Encoding::holds(const Value& config) const { return root_->holds(config); }

bool Encoding::is_far_outside(const Value& config) const { return root_->is_far_from(config); }

double Encoding::size() const { return root_->size; }

Point Encoding::point_at(std::uint64_t index) const {
  Point point(width(), kInactive);
  root_->locate(static_cast<double>(index), point);
  return point;
}

}  // namespace stretto
