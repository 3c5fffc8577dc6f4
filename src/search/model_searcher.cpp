#include "search/model_searcher.h"

#include "core/error.h"
#include "search/curve_model.h"

namespace stretto {
namespace {

constexpr int kDrawsForUntried = 32;
constexpr std::size_t kShortlist = 3;

// The forest knows which configs start well, and the forecast which of those should also end well.
void put_best_forecast_first(std::vector<Point>& proposals, const CurveModel& model) {
  const auto shortlist = std::span(proposals).first(std::min(proposals.size(), kShortlist));
  const auto best = std::ranges::max_element(shortlist, {}, [&](const Point& point) {
    const auto [mean, deviation] = model.forecast({.point = point}, HUGE_VAL);
    return mean + deviation;
  });
  std::rotate(shortlist.begin(), best, best + 1);
}

}  // namespace

// The last bits of a coordinate are left out, since they do not survive decoding.
std::uint64_t fingerprint(const Point& point) {
  std::uint64_t hash = 0;
  for (const double coordinate : point) {
    const auto cell = is_active(coordinate) ? std::llround(coordinate * 0x1p40) : -1;
    hash = Random(hash + static_cast<std::uint64_t>(cell)).bits();
  }
  return hash;
}

ModelSearcher::ModelSearcher(const SearchTask& task, const MakeModel& make_model)
    : encoding_(task.space),
      presets_(task.spec, task.space, task.seed),
      sobol_(encoding_.width(), Random(task.seed)),
      model_(make_model == nullptr ? nullptr : make_model(task, encoding_)),
      seed_(task.seed),
      takes_advice_(task.spec.name == "auto" && task.spec.option("metric") == nullptr),
      evidence_(search_objectives(task)) {
  if (const Value* evaluated = task.spec.option("evaluated")) add_evaluated(*evaluated);
}

// Each is a config and its metrics, which are None if it failed.
void ModelSearcher::add_evaluated(const Value& evaluated) {
  require(evaluated.sequence() != nullptr, "The evaluated points must be a list.");
  for (const Value& each : *evaluated.sequence()) {
    const List* pair = each.sequence();
    require(pair != nullptr && pair->size() == 2,
            "An evaluated point is a config and its metrics.");
    on_created({}, pair->front());
    const bool failed = pair->back().is_none();
    if (!failed) evidence_.on_report(evaluated_, {.sequence = 1, .metrics = pair->back()});
    evidence_.on_ended(evaluated_++, failed ? TrialEnd::failed : TrialEnd::completed);
  }
}

void ModelSearcher::on_advice(const Advice& advice) {
  if (takes_advice_) advice_ = advice;
}

Suggestion ModelSearcher::suggest(TrialId trial) {
  const TrialId own{index_of(trial) - added_};
  return index_of(own) < presets_.preset_count() ? presets_.config_of(own) : propose(trial);
}

Value ModelSearcher::propose(TrialId trial) {
  Random random = random_for(seed_, SeedUse::suggestion, index_of(trial));
  std::vector<Point> wanted;
  if (model_ && encoding_.width() > 0) {
    wanted = advice_.wants_random ? std::vector<Point>{encoding_.draw(random)}
                                  : model_->propose(evidence_, random);
  }
  if (advice_.model && wanted.size() > 1) put_best_forecast_first(wanted, *advice_.model);
  if (wanted.empty()) {
    const auto position = static_cast<std::uint32_t>(
        evidence_.size() - std::min(evidence_.size(), presets_.preset_count()));
    wanted.push_back(encoding_.snap(sobol_.point(position), random));
  }
  for (const Point& point : wanted) {
    if (is_untried(point)) return encoding_.decode(point);
  }
  return encoding_.decode(find_untried(wanted.front(), random).value_or(wanted.front()));
}

// Two points can be one config, as in a choice that lists a value twice.
bool ModelSearcher::is_untried(const Point& point) const {
  return !tried_.contains(fingerprint(point)) &&
         !tried_.contains(fingerprint(encoding_.encode(encoding_.decode(point))));
}

// Looks near the wanted point, then anywhere, and then through all that there are.
std::optional<Point> ModelSearcher::find_untried(const Point& wanted, Random& random) {
  const auto all_scanned = [&] { return static_cast<double>(scanned_) >= encoding_.size(); };
  if (encoding_.width() == 0 || all_scanned()) return std::nullopt;
  for (int draw = model_ ? 0 : kDrawsForUntried; draw < 2 * kDrawsForUntried; ++draw) {
    Point point = draw < kDrawsForUntried ? perturb(encoding_, wanted, 0.01 * (draw + 1), random)
                                          : encoding_.draw(random);
    if (is_untried(point)) return point;
  }
  for (; std::isfinite(encoding_.size()) && !all_scanned(); ++scanned_) {
    if (Point point = encoding_.point_at(scanned_); is_untried(point)) return point;
  }
  return std::nullopt;
}

void ModelSearcher::on_created(TrialId /*trial*/, const Value& config) {
  Point point = encoding_.encode(config);
  // A config outside the space gets the nearest point in it, which has not been tried by that.
  if (encoding_.holds(config)) tried_.insert(fingerprint(point));
  evidence_.add(std::move(point), !encoding_.is_far_outside(config));
}

void ModelSearcher::on_added(TrialId trial, const Value& config) {
  ++added_;
  on_created(trial, config);
}

void ModelSearcher::on_defined(TrialId trial, const Value& config) {
  Point point = encoding_.encode(config);
  if (encoding_.holds(config)) tried_.insert(fingerprint(point));
  evidence_.move(evaluated_ + index_of(trial), std::move(point));
}

void ModelSearcher::on_report(TrialId trial, const Report& report) {
  evidence_.on_report(evaluated_ + index_of(trial), report);
}

void ModelSearcher::on_ended(TrialId trial, TrialEnd end) {
  evidence_.on_ended(evaluated_ + index_of(trial), end);
}

}  // namespace stretto
