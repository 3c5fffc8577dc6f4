// The covariance matrix adaptation evolution strategy, with the constants of Hansen's tutorial
// (2016). It never waits for a generation: any `population` trials that have ended make one.

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "search/linear_algebra.h"
#include "search/model.h"
#include "search/simd.h"

namespace stretto {
namespace {

using Vector = std::vector<double>;
using simd::add_scaled;
using simd::dot;

// A normal distribution that moves toward the better of the points drawn from it.
class Strategy {
 public:
  Strategy(Point mean, double step, std::size_t population)
      : width_(static_cast<double>(mean.size())),
        mean_(std::move(mean)),
        step_(step),
        covariance_(mean_.size(), 1),
        shape_(eigensystem_of(covariance_)),
        step_path_(mean_.size()),
        shape_path_(mean_.size()) {
    for (std::size_t place = 1; place <= population / 2; ++place)
      weights_.push_back(
          std::log(static_cast<double>(population + 1) / 2 / static_cast<double>(place)));
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.);
    for (double& weight : weights_) weight /= total;
    parents_ = 1 / dot(weights_, weights_);
  }

  bool has_collapsed() const {
    return step_ * std::sqrt(shape_.values.back()) < 1e-7 ||
           shape_.values.front() < 1e-14 * shape_.values.back();
  }

  Point draw(Random& random) const {
    Point point = mean_;
    for (std::size_t index = 0; index < point.size(); ++index) {
      const double deviation = step_ * std::sqrt(shape_.values[index]);
      add_scaled(point, shape_.vectors.row(index), deviation * random.normal());
    }
    return point;
  }

  void update(const Observations& best_first) {
    std::vector<Vector> moves;
    Vector mean_move(mean_.size());
    for (const double weight : weights_) {
      moves.push_back(move_to(best_first[moves.size()]->point));
      add_scaled(mean_move, moves.back(), weight);
    }
    add_scaled(mean_, mean_move, step_);
    const bool steady = adapt_step(mean_move);
    adapt_shape(mean_move, moves, steady);
  }

 private:
  Vector whitened(const Vector& move) const {
    Vector result(move.size());
    for (std::size_t index = 0; index < move.size(); ++index) {
      const auto direction = shape_.vectors.row(index);
      add_scaled(result, direction, dot(direction, move) / std::sqrt(shape_.values[index]));
    }
    return result;
  }

  // A point may come from an older distribution, or from none, so long moves are shortened
  // (Hansen, 2011).
  Vector move_to(const Point& point) const {
    Vector move(point.size());
    for (std::size_t axis = 0; axis < point.size(); ++axis)
      move[axis] = is_active(point[axis]) ? (point[axis] - mean_[axis]) / step_ : 0;
    const Vector white = whitened(move);
    const double excess =
        std::sqrt(dot(white, white)) / (std::sqrt(width_) + (2 * width_ / (width_ + 2)));
    for (double& entry : move) entry /= std::max(excess, 1.);
    return move;
  }

  void extend(Vector& path, const Vector& move, double rate, bool add) const {
    for (double& entry : path) entry *= 1 - rate;
    if (add) add_scaled(path, move, std::sqrt(rate * (2 - rate) * parents_));
  }

  // False while the step grows fast, when the shape must not follow it.
  bool adapt_step(const Vector& mean_move) {
    const double rate = (parents_ + 2) / (width_ + parents_ + 5);
    const double damping =
        1 + rate + (2 * std::max(std::sqrt((parents_ - 1) / (width_ + 1)) - 1, 0.));
    const double usual =
        std::sqrt(width_) * (1 - (1 / (4 * width_)) + (1 / (21 * width_ * width_)));
    extend(step_path_, whitened(mean_move), rate, true);
    const double length = std::sqrt(dot(step_path_, step_path_)) / usual;
    step_ = std::min(step_ * std::exp(rate / damping * (length - 1)),
                     1 / std::sqrt(shape_.values.back()));
    return length / std::sqrt(1 - std::pow(1 - rate, 2 * ++generations_)) <
           1.4 + (2 / (width_ + 1));
  }

  void adapt_shape(const Vector& mean_move, const std::vector<Vector>& moves, bool steady) {
    const double rate = (4 + (parents_ / width_)) / (width_ + 4 + (2 * parents_ / width_));
    const double by_path = 2 / (std::pow(width_ + 1.3, 2) + parents_);
    const double by_moves = std::min(
        1 - by_path, 2 * (parents_ - 1.75 + (1 / parents_)) / (std::pow(width_ + 2, 2) + parents_));
    extend(shape_path_, mean_move, rate, steady);
    const double kept = 1 - by_path - by_moves + (steady ? 0 : by_path * rate * (2 - rate));
    for (std::size_t axis = 0; axis < mean_.size(); ++axis) {
      const std::span<double> row = covariance_.row(axis);
      for (double& entry : row) entry *= kept;
      add_scaled(row, shape_path_, by_path * shape_path_[axis]);
      for (std::size_t place = 0; place < moves.size(); ++place)
        add_scaled(row, moves[place], by_moves * weights_[place] * moves[place][axis]);
    }
    shape_ = eigensystem_of(covariance_);
  }

  double width_;
  Vector weights_;
  // How many parents of equal weight would be worth as much.
  double parents_ = 0;
  Point mean_;
  double step_;
  SquareMatrix covariance_;
  Eigensystem shape_;
  Vector step_path_;
  Vector shape_path_;
  int generations_ = 0;
};

class CmaEs final : public Model {
 public:
  CmaEs(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding), first_step_(share_option(task.spec, "sigma")) {
    const auto width = static_cast<double>(encoding.width());
    population_ = count_option(task.spec, "population",
                               4 + static_cast<std::size_t>(3 * std::log(std::max(width, 1.))));
    require(population_ >= 2, "population must be at least 2.");
  }

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    Strategy& strategy = caught_up(evidence.ended());
    std::vector<Point> points;
    while (points.size() < kDraws) {
      Point point = strategy.draw(random);
      // Mirrored at the bounds, where clamping would heap points up.
      for (double& coordinate : point) coordinate = std::abs(std::remainder(coordinate, 2));
      points.push_back(encoding_.snap(point, random));
    }
    return points;
  }

 private:
  static constexpr std::size_t kDraws = 4;
  static constexpr std::size_t kMostDoubled = 256;

  Strategy& caught_up(std::span<const Observation* const> ended) {
    if (!strategy_) strategy_.emplace(Point(encoding_.width(), 0.5), first_step_, population_);
    while (ended.size() - used_ >= population_) {
      const auto generation = ended.subspan(used_, population_);
      used_ += population_;
      const Ranking ranking = rank({generation.begin(), generation.end()});
      // A generation in which all tie has no direction to give.
      const bool flat = ranking.places.front() == ranking.places.back();
      if (!flat) strategy_->update(ranking.trials);
      if (!flat && !strategy_->has_collapsed()) continue;
      // Start again elsewhere, and with more at a time if it has converged (Auger and Hansen,
      // 2005).
      if (!flat && population_ < kMostDoubled) population_ *= 2;
      Random random(used_);
      Point mean(encoding_.width());
      for (double& coordinate : mean) coordinate = random.uniform();
      strategy_.emplace(std::move(mean), first_step_, population_);
    }
    return *strategy_;
  }

  const Encoding& encoding_;
  double first_step_;
  std::size_t population_ = 0;
  std::optional<Strategy> strategy_;
  std::size_t used_ = 0;
};

SearcherKind describe_cma_es_search() {
  return {.about = {"cma_es",
                    {},
                    "CMA-ES, for many trials of continuous parameters",
                    {{"population", {}, "The trials in a generation; it grows with the parameters"},
                     {"sigma", 0.2, "The first step, as a share of each range"}}},
          .make_model = model_of<CmaEs>};
}
const Registered<SearcherKind> cma_es_search(describe_cma_es_search);

}  // namespace

}  // namespace stretto
