#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "schedule/population.h"
#include "search/gaussian_process.h"
#include "space/encoding.h"

namespace stretto {
namespace {

// Only the newest steps are kept, which bounds the cost of a fit.
constexpr std::size_t kMostSteps = 128;
constexpr std::size_t kFewestSteps = 3;
constexpr int kFitEvaluations = 20;
constexpr int kCandidates = 500;
constexpr double kDeviations = 1.5;

// How fast a trial improved from some point on, under its mutated parameters.
struct Improvement {
  ProgressReader::Reading start;
  Point parameters;
  double rate = 0;
};

// Maps the values onto [0, 1].
auto scale_of(const std::deque<Improvement>& steps, const auto& value_of) {
  const auto [least, most] = std::ranges::minmax_element(steps, {}, value_of);
  return [start = value_of(*least), span = value_of(*most) - value_of(*least)](double value) {
    return span > 0 ? std::clamp((value - start) / span, 0.0, 1.0) : 0.5;
  };
}

// A Gaussian process predicts how fast a trial improves from the time, its score and its mutated
// parameters, and the parameters with the highest upper bound are taken.
struct Pb2Explorer {
  Encoding encoding;
  std::deque<Improvement> steps;
  // What these are about to show need not be explored again.
  std::vector<Point> running;

  Point explore(const ProgressReader::Reading& from, Random& random) const {
    const auto time = scale_of(steps, [](const Improvement& step) { return step.start.time; });
    const auto score = scale_of(steps, [](const Improvement& step) { return step.start.score; });
    const auto rate = scale_of(steps, [](const Improvement& step) { return step.rate; });
    const auto input = [&](Point parameters, const ProgressReader::Reading& at) {
      parameters.insert(parameters.end(), {time(at.time), score(at.score)});
      return parameters;
    };
    std::vector<Point> points;
    // The process minimises, and expects a mean near 0 and a variance near 1.
    std::vector<double> losses;
    for (const Improvement& step : steps) {
      points.push_back(input(step.parameters, step.start));
      losses.push_back(2 - (4 * rate(step.rate)));
    }
    std::vector<Axis> axes = encoding.axes();
    axes.resize(axes.size() + 2);
    const auto process_over_points = [&] {
      std::vector<const Point*> pointers(points.size());
      std::ranges::transform(points, pointers.begin(), [](const Point& point) { return &point; });
      return GaussianProcess(axes, pointers);
    };
    const KernelParameters kernel = process_over_points().fit(
        losses, GaussianProcess::usual_parameters(axes.size()), kFitEvaluations);
    for (const Point& parameters : running) points.push_back(input(parameters, from));
    GaussianProcess process = process_over_points();
    process.set_parameters(kernel);
    process.set_targets(losses, -HUGE_VAL);
    Point best = encoding.draw(random);
    double least = HUGE_VAL;
    for (int count = 0; count < kCandidates; ++count) {
      Point candidate = encoding.draw(random);
      const auto predicted = process.predict(input(candidate, from));
      if (const double bound = predicted.mean - (kDeviations * predicted.deviation);
          bound < least) {
        least = bound;
        best = std::move(candidate);
      }
    }
    return best;
  }
};

// Population based bandits (Parker-Holder et al., 2020).
class Pb2 final : public Population {
 public:
  explicit Pb2(const SchedulerTask& task)
      : Population(task),
        reader_(task),
        shortest_step_(task.spec.real("perturbation_interval") / 2),
        encoding_(task.settings.mutations) {}

  void on_fact(const Fact& fact) override {
    Population::on_fact(fact);
    if (const auto* reported = std::get_if<Reported>(&fact)) add_step(*reported);
    // A clone's earlier readings are those of other weights.
    if (const auto* cloned = std::get_if<Cloned>(&fact)) latest_.erase(cloned->trial);
  }

 private:
  void add_step(const Reported& reported) {
    const auto now = reader_.read(reported.report);
    if (!now || !std::isfinite(now->score)) return;
    ProgressReader::Reading& start = latest_.try_emplace(reported.trial, *now).first->second;
    const double passed = now->time - start.time;
    if (passed >= 0 && passed < shortest_step_) return;
    if (passed > 0) {
      steps_.push_back({start, encoding_.encode(run().trial(reported.trial).config),
                        (now->score - start.score) / passed});
    }
    if (steps_.size() > kMostSteps) steps_.pop_front();
    start = *now;
  }

  std::function<Value(Random&)> config_for_clone_of(const Trial& source) const override {
    Pb2Explorer explorer{encoding_, steps_};
    for (const TrialId id : run().running()) {
      if (explorer.running.size() < kMostSteps)
        explorer.running.push_back(encoding_.encode(run().trial(id).config));
    }
    const auto found = latest_.find(source.id);
    const auto from = steps_.size() >= kFewestSteps && found != latest_.end()
                          ? std::optional(found->second)
                          : std::nullopt;
    return [explorer = std::move(explorer), from, config = source.config](Random& random) {
      const Point point = from ? explorer.explore(*from, random) : explorer.encoding.draw(random);
      Value changed = config;
      merge_into(changed, explorer.encoding.decode(point));
      return changed;
    };
  }

  ProgressReader reader_;
  // A trial may be cloned after one interval, of which its first report has taken a part.
  double shortest_step_;
  Encoding encoding_;
  std::map<TrialId, ProgressReader::Reading> latest_;
  std::deque<Improvement> steps_;
};

SchedulerKind describe_pb2() {
  return {{"pb2",
           {},
           "Population based training in which a Gaussian process chooses a clone's new values",
           Population::options_and({})},
          scheduler_of<Pb2>,
          true};
}
const Registered<SchedulerKind> pb2(describe_pb2);

}  // namespace
}  // namespace stretto
