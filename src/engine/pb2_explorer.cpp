#include "engine/pb2_explorer.h"

#include <algorithm>
#include <cmath>

#include "schedule/scheduler.h"
#include "search/gaussian_process.h"

namespace stretto {
namespace {

// The newest. This bounds the fit, which holds the engine up.
constexpr std::size_t kMostSteps = 128;
constexpr std::size_t kFewestSteps = 3;
constexpr int kFitEvaluations = 20;
constexpr int kCandidates = 500;
constexpr double kDeviations = 1.5;

// Maps the values onto [0, 1].
auto scale_of(const auto& steps, const auto& value_of) {
  const auto [least, most] = std::ranges::minmax_element(steps, {}, value_of);
  return [start = value_of(*least), span = value_of(*most) - value_of(*least)](double value) {
    return span > 0 ? std::clamp((value - start) / span, 0.0, 1.0) : 0.5;
  };
}

}  // namespace

Pb2Explorer::Pb2Explorer(const RunState& run, const Settings& settings)
    : run_(run),
      progress_("PB2", settings.scheduler, "time_total_s",
                effective_objective(settings.scheduler, settings.objective)),
      interval_(settings.scheduler.number("perturbation_interval", 60)),
      encoding_(settings.mutations) {}

void Pb2Explorer::on_report(const Trial& trial, const Report& report) {
  const auto now = progress_.read(report);
  if (!now || !std::isfinite(now->score)) return;
  ProgressReader::Reading& start = latest_.try_emplace(trial.id, *now).first->second;
  const double passed = now->time - start.time;
  // A trial may be cloned after one interval, of which its first report has taken a part.
  if (passed >= 0 && passed < interval_ / 2) return;
  if (passed > 0)
    steps_.push_back({start, encoding_.encode(trial.config), (now->score - start.score) / passed});
  if (steps_.size() > kMostSteps) steps_.pop_front();
  start = *now;
}

Value Pb2Explorer::explore(const Trial& source, Random& random) const {
  Point best = encoding_.draw(random);
  const auto from = latest_.find(source.id);
  if (steps_.size() >= kFewestSteps && from != latest_.end()) {
    const auto time = scale_of(steps_, [](const Step& step) { return step.start.time; });
    const auto score = scale_of(steps_, [](const Step& step) { return step.start.score; });
    const auto rate = scale_of(steps_, [](const Step& step) { return step.rate; });
    const auto input = [&](Point parameters, const ProgressReader::Reading& at) {
      parameters.insert(parameters.end(), {time(at.time), score(at.score)});
      return parameters;
    };
    std::vector<Point> points;
    // The process minimises, and expects a mean near 0 and a variance near 1.
    std::vector<double> losses;
    for (const Step& step : steps_) {
      points.push_back(input(step.parameters, step.start));
      losses.push_back(2 - (4 * rate(step.rate)));
    }
    std::vector<Axis> axes = encoding_.axes();
    axes.resize(axes.size() + 2);
    const auto process_over = [&] {
      std::vector<const Point*> pointers(points.size());
      std::ranges::transform(points, pointers.begin(), [](const Point& point) { return &point; });
      return GaussianProcess(axes, pointers);
    };
    const KernelParameters kernel =
        process_over().fit(losses, GaussianProcess::usual_parameters(axes.size()), kFitEvaluations);
    // What running trials are about to show need not be explored again.
    for (const TrialId id : run_.running()) {
      if (points.size() < 2 * kMostSteps)
        points.push_back(input(encoding_.encode(run_.trial(id).config), from->second));
    }
    GaussianProcess process = process_over();
    process.set_parameters(kernel);
    process.set_targets(losses, -HUGE_VAL);
    double least = HUGE_VAL;
    for (int count = 0; count < kCandidates; ++count) {
      Point candidate = encoding_.draw(random);
      const auto predicted = process.predict(input(candidate, from->second));
      if (const double bound = predicted.mean - (kDeviations * predicted.deviation);
          bound < least) {
        least = bound;
        best = std::move(candidate);
      }
    }
  }
  Value config = source.config;
  merge_into(config, encoding_.decode(best));
  return config;
}

}  // namespace stretto
