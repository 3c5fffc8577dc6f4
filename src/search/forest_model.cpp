// A model for runs in which most trials are cut short. Their ranks are noisy, so it asks only where
// the best of them lie, and takes the best of a few candidates rather than the model's optimum.

#include <algorithm>
#include <cmath>
#include <optional>

#include "search/forest.h"
#include "search/model.h"

namespace stretto {
namespace {

// A fit serves until there are this many more trials, as a share of those that it saw.
constexpr double kRefitGrowth = 0.06;
// This share of the candidates lie near the best trials, and the others anywhere.
constexpr double kNearShare = 0.5;
constexpr double kNearSpread = 0.28;
constexpr double kLeadingShare = 0.06;
// The weight of the trees' disagreement beside their mean.
constexpr double kOptimism = 2;
// The trees promise most at the best trials themselves, where a new one could only do as well. So a
// candidate is worth little within this share of the trials' usual spacing from any of them.
constexpr double kSameness = 0.4;
constexpr std::int64_t kFewestInitial = 8;

// Trials that are quickly good are not always good in the end, so it must see widely at first.
std::size_t usual_initial_trials(std::int64_t trials) {
  constexpr std::int64_t kMost = 45;
  return static_cast<std::size_t>(trials < 0 ? kMost
                                             : std::clamp(trials / 4, kFewestInitial, kMost));
}

// Where few trials are cut early, that many would take most of a short run.
bool have_trained_enough(const Observations& trials) {
  constexpr std::size_t kTrainings = 3;
  std::size_t reports = 0;
  std::size_t longest = 0;
  bool any_completed = false;
  for (const Observation* trial : trials) {
    reports += trial->curve.size();
    longest = std::max(longest, trial->curve.size());
    any_completed = any_completed || trial->end == TrialEnd::completed;
  }
  return any_completed && reports >= kTrainings * longest;
}

// Of 100 trials, the best 15 have some promise and 14 candidates are drawn. Both grow more slowly
// than the trials do.
double promise_of(double place, double trials) {
  const double promising = 15 * std::pow(trials / 100, 0.7);
  return std::pow(std::max(0., 1 - (place / promising)), 1.5);
}

std::size_t candidates_for(double trials) {
  return static_cast<std::size_t>(std::ceil(14 * std::pow(trials / 100, 0.4)));
}

class ForestModel final : public Model {
 public:
  ForestModel(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding),
        initial_(count_option(task.spec, "initial_trials", usual_initial_trials(task.num_samples))),
        fewest_(count_option(task.spec, "initial_trials", kFewestInitial)) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    if (evidence.size() >= refit_at_) refit(evidence, random);
    Candidates candidates;
    while (candidates.size() < candidate_count_) {
      Point point =
          random.chance(kNearShare)
              ? perturb(encoding_, *ranked_[random.below(leader_count_)], kNearSpread, random)
              : encoding_.draw(random);
      const auto [mean, deviation] = forest_->predict(point);
      candidates.emplace_back((mean + (kOptimism * deviation)) * novelty_of(point),
                              std::move(point));
    }
    return best_first(std::move(candidates));
  }

 private:
  double novelty_of(const Point& point) const {
    // This is a squared distance, in units of the radius.
    constexpr double kFar = 4;
    const std::vector<Axis>& axes = encoding_.axes();
    double nearest = kFar;
    for (const Point* tried : ranked_) {
      double distance = 0;
      for (std::size_t at = 0; at < point.size() && distance < nearest; ++at) {
        if (!is_active(point[at]) || !is_active((*tried)[at])) continue;
        const double gap = (point[at] - (*tried)[at]) * per_radius_;
        distance += axes[at].ordered || gap == 0 ? gap * gap : kFar;
      }
      nearest = std::min(nearest, distance);
    }
    return 1 - std::exp(-nearest);
  }

  void refit(const Evidence& evidence, Random& random) {
    const Ranking ranking = evidence.ranking();
    if (ranking.size() < fewest_ || ranking.places.front() == ranking.places.back()) return;
    if (ranking.size() < initial_ && !have_trained_enough(ranking.trials)) return;
    const auto trials = static_cast<double>(ranking.size());
    std::vector<const Point*> points;
    std::vector<double> promises;
    for (const Observation* trial : ranking.trials) {
      // Where many tie for the lead, they still have promise.
      const double place = ranking.places[points.size()] - ranking.places.front();
      points.push_back(&trial->point);
      promises.push_back(trial->scored() ? promise_of(place, trials) : 0);
    }
    forest_.emplace(encoding_.axes(), points, promises, random);
    leader_count_ = 1 + static_cast<std::size_t>(kLeadingShare * trials);
    ranked_ = std::move(points);
    per_radius_ = std::pow(trials, 1 / static_cast<double>(encoding_.width())) / kSameness;
    candidate_count_ = candidates_for(trials);
    refit_at_ = evidence.size() + 1 + static_cast<std::size_t>(kRefitGrowth * trials);
  }

  const Encoding& encoding_;
  std::size_t initial_;
  std::size_t fewest_;
  std::size_t refit_at_ = 0;
  // There are no candidates before the first fit.
  std::size_t candidate_count_ = 0;
  std::optional<Forest> forest_;
  // The trials of that fit, best first.
  std::vector<const Point*> ranked_;
  std::size_t leader_count_ = 0;
  double per_radius_ = 0;
};

SearcherKind describe_forest_search() {
  return {.about = {"forest",
                    {},
                    "Random trees, for runs that cut most trials short",
                    {initial_trials_option({})}},
          .make_model = model_of<ForestModel>};
}
const Registered<SearcherKind> forest_search(describe_forest_search);

}  // namespace

}  // namespace stretto
