#include <algorithm>
#include <cmath>

#include "schedule/forecaster.h"
#include "schedule/progress_reader.h"
#include "schedule/rung_ledger.h"
#include "schedule/scheduler.h"
#include "search/gaussian_process.h"
#include "space/gaussian.h"

namespace stretto {
namespace {

// Gains are reckoned with this share of a forecast's deviation, since the tolls explore as well.
constexpr double kDeviationShare = 0.65;
constexpr double kCostPower = 1.4;
// A trial can be dropped at its next rung, so its cost lies this far from all that remains of it
// towards that one step.
constexpr double kStepWeight = 0.2;
// Costs count for less once only this share of a training is left of a time budget.
constexpr double kSpendingShare = 0.7;
// No audit begins in this last share of a time budget.
constexpr double kUnauditedShare = 0.3;
// Where nothing else wants a slot, a trial goes on if it has this chance to become the best.
constexpr double kLeastChance = 0.05;
// A trial that cannot pause is stopped only for a prospect that is better by this logarithm.
constexpr double kStopMargin = 0.5;

// The scheduler named "auto". A free slot goes to what promises most improvement for its cost, by
// the run's forecast: more of a paused trial, or a new one. docs/schedulers.md has the reasons.
class AutoScheduler final : public Scheduler {
 public:
  explicit AutoScheduler(const SchedulerTask& task);

  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  void on_phase(TrialId trial, Phase phase) override;
  void on_fact(const Fact& fact) override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

  std::optional<ForecastTask> take_forecast_task() override;
  void on_forecast(Forecast forecast) override;
  Advice advice() const override;

 private:
  // What all prospects are compared by at one moment.
  struct Market {
    // The score that has to be beaten.
    double bar = 0;
    // It falls from 1 as the time budget runs out, when saving time is of no more use.
    double thrift = 1;
    std::vector<double> tolls;
    std::optional<TrialId> best_paused;
    double paused_priority = -HUGE_VAL;
    std::size_t best_candidate = 0;
    double new_priority = -HUGE_VAL;
  };

  const CurveModel* model() const { return forecaster_.model().get(); }
  bool is_judged(TrialId trial) const { return curves_.is_judged(curves_.at(trial).time); }
  void on_created(TrialId trial);
  bool gives_way(TrialId trial, bool can_wait) const;
  std::optional<ValueForecast> forecast_for(TrialId trial, const Report& report) const;
  bool wants_audit() const;
  Horizon horizon() const;
  const Market& market() const;
  double priority(const Market& market, const Prospect& prospect, double start_seconds) const;
  bool has_chance(TrialId trial) const;

  ProgressReader progress_;
  CurveStore curves_;
  Forecaster forecaster_;
  RungLedger ledger_{curves_};
  TrialSet paused_;
  // Those of them that are paused where no trial is judged any more.
  TrialSet unjudged_;
  std::pair<std::size_t, std::size_t> judged_rungs_;
  // The latest report was its trial's first at a rung.
  bool arrives_ = false;
  std::size_t most_running_ = 1;
  double seconds_left_at_fit_ = HUGE_VAL;
  // What a start or a restart has taken on average.
  double start_seconds_ = 0;
  mutable std::optional<Market> market_;
};

AutoScheduler::AutoScheduler(const SchedulerTask& task)
    : Scheduler(task),
      progress_(task),
      curves_(task.settings.space, std::max(task.spec.real("grace_period"), 1e-9),
              task.spec.number("max_t", HUGE_VAL)),
      forecaster_(curves_, task.settings.search_seed) {
  const double grace_period = task.spec.real("grace_period");
  const double max_t = task.spec.number("max_t", HUGE_VAL);
  require(grace_period > 0, "grace_period must be above 0, not {:g}.", grace_period);
  require(max_t >= grace_period, "max_t ({:g}) must be at least grace_period ({:g}).", max_t,
          grace_period);
  own_traits().max_t = max_t;
  own_traits().may_pause = own_traits().pauses_judge = own_traits().forecasts = true;
}

void AutoScheduler::learn(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  arrives_ =
      reading && curves_.on_report(trial, reading->time, -reading->score, report.total_seconds);
  if (const std::pair rungs(curves_.first_rung(), curves_.end_rung());
      std::exchange(judged_rungs_, rungs) != rungs) {
    market_.reset();
    unjudged_ = {};
    for (const TrialId paused : paused_) {
      if (!is_judged(paused)) unjudged_.insert(paused);
    }
  }
  if (!reading || !arrives_) return;
  market_.reset();
  if (reading->diverged) curves_.on_lost(trial);
  if (reading->diverged || is_judged(trial)) forecaster_.follow(trial, horizon());
}

Decision AutoScheduler::decide(TrialId trial, const Report& report) const {
  if (!arrives_) return {};
  if (progress_.read(report).value_or(ProgressReader::Reading{}).diverged) return kStopEarly;
  if (!is_judged(trial)) return {};
  Decision decision;
  if (!ledger_.is_spared(trial) && gives_way(trial, report.can_wait()))
    decision = report.can_wait() ? Decision{Verdict::pause} : kStopEarly;
  decision.forecast = forecast_for(trial, report);
  return decision;
}

bool AutoScheduler::gives_way(TrialId trial, bool can_wait) const {
  const bool is_contested = run().has_undrawn_trials() || !run().pending().empty();
  if (model() == nullptr) return can_wait && is_contested;
  // A stop is final, and only a whole curve shows whether the early values were a plateau.
  const auto planned = run().planned_trials();
  if (!can_wait && !curves_.any_completed() && planned &&
      4 * run().count(TrialStatus::terminated) >= static_cast<std::size_t>(*planned))
    return false;
  const Market& now = market();
  const double own = priority(now, curves_.at(trial), 0);
  if (!is_contested) {
    const bool is_outdone =
        can_wait && now.best_paused && now.paused_priority > own && has_chance(*now.best_paused);
    return is_outdone || !has_chance(trial);
  }
  if (can_wait) return own < std::max(now.new_priority, now.paused_priority);
  return curves_.best_loss(trial) > curves_.best_loss() && own + kStopMargin < now.new_priority;
}

// Scores stand for values only as far as some trial has come.
std::optional<ValueForecast> AutoScheduler::forecast_for(TrialId trial,
                                                         const Report& report) const {
  const Prospect& prospect = curves_.at(trial);
  const double until = curves_.any_completed() ? curves_.length() : curves_.furthest();
  if (model() == nullptr || until <= prospect.time) return std::nullopt;
  const auto belief = model()->forecast(prospect.curve, until);
  const auto value_at = [&](double quantile) {
    const double score = belief.mean + (normal_quantile(quantile) * belief.deviation);
    const double loss = std::min(model()->scale().loss_of(score), curves_.best_loss(trial));
    return run().objective().score(-loss);
  };
  const double reports = static_cast<double>(report.sequence) * until / prospect.time;
  return ValueForecast{static_cast<std::uint64_t>(std::min(std::ceil(reports), 1e18)),
                       value_at(0.5), value_at(0.05), value_at(0.95)};
}

void AutoScheduler::on_fact(const Fact& fact) {
  const auto* reported = std::get_if<Reported>(&fact);
  const bool goes_on = reported != nullptr && std::exchange(arrives_, false) &&
                       reported->report.verdict == Verdict::proceed;
  if (goes_on) ledger_.charge(reported->trial);
  if (goes_on || changes_plan(fact)) market_.reset();
  if (changes_space(fact)) {
    curves_.move_to_space_of(run());
    forecaster_.forget_model();
    market_.reset();
  } else if (const auto* defined = std::get_if<TrialDefined>(&fact)) {
    curves_.move(defined->trial, defined->config);
  }
}

void AutoScheduler::on_created(TrialId trial) {
  const bool is_audit = index_of(trial) == 0 || wants_audit();
  curves_.add(run().trial(trial).config);
  ledger_.add(is_audit);
  // The searcher's config stands in for the best candidate.
  if (!is_audit && model() != nullptr && !run().trial(trial).is_added)
    forecaster_.drop_candidate(market().best_candidate);
}

void AutoScheduler::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == curves_.size()) on_created(trial);
  market_.reset();
  paused_.erase(trial);
  unjudged_.erase(trial);
  if (phase == Phase::paused) {
    paused_.insert(trial);
    if (!is_judged(trial)) unjudged_.insert(trial);
  }
  if (phase == Phase::running) ledger_.charge(trial);
  if (phase != Phase::running && phase != Phase::waiting) ledger_.on_stopped_running(trial);
  most_running_ = std::max(most_running_, run().running().size());
  if (phase == Phase::completed) curves_.on_completed(trial);
  const bool has_failed = run().trial(trial).status == TrialStatus::failed;
  if (has_failed) curves_.on_lost(trial);
  if (phase == Phase::completed || has_failed) forecaster_.follow(trial, horizon());
}

bool AutoScheduler::wants_audit() const {
  const double budget = run().settings().time_budget_s.value_or(0);
  return model() != nullptr && !curves_.has_tried_all() &&
         horizon().seconds >= kUnauditedShare * budget && market().thrift >= 1 &&
         ledger_.is_audit_due(model()->doubt());
}

Horizon AutoScheduler::horizon() const {
  const double budget = run().settings().time_budget_s.value_or(HUGE_VAL);
  return {curves_.length(), budget - run().elapsed(run().latest_time())};
}

// The logarithm of the expected improvement over the cost.
double AutoScheduler::priority(const Market& market, const Prospect& prospect,
                               double start_seconds) const {
  Prospect::Quote& quote = prospect.quote;
  if (quote.bar != market.bar || quote.start_seconds != start_seconds) {
    quote = {market.bar, start_seconds};
    const double deviation = std::max(kDeviationShare * prospect.belief.deviation, 0.01);
    quote.gain = log_expected_improvement({-prospect.belief.mean, deviation}, -market.bar).value;
    quote.rung = std::max(curves_.rungs_up_to(prospect.time), curves_.first_rung());
    const double each = std::max(prospect.curve.seconds, 1e-9);
    const double next = std::min(curves_.time_of(quote.rung), curves_.span().last);
    const double step = start_seconds + (each * std::max(next - prospect.time, 0.01 * next));
    const double rest = start_seconds + (each * (curves_.length() - prospect.time));
    quote.cost = std::lerp(std::log(std::max(rest, step)), std::log(step), kStepWeight);
  }
  const std::size_t rung = std::clamp(quote.rung, curves_.first_rung(), curves_.end_rung());
  const double toll = market.tolls[rung - curves_.first_rung()];
  return quote.gain - (market.thrift * ((kCostPower * quote.cost) + toll));
}

const AutoScheduler::Market& AutoScheduler::market() const {
  if (market_) return *market_;
  Market& now = market_.emplace(Market{});
  if (model() == nullptr) return now;
  // What one trial is likely to reach is no improvement for another.
  now.bar = model()->scale().score_of(curves_.best_loss());
  double seconds = 0;
  for (const TrialId trial : forecaster_.followed()) {
    now.bar = std::max(now.bar, curves_.at(trial).belief.mean);
    seconds += curves_.at(trial).curve.seconds;
  }
  const double training =
      seconds * curves_.length() / static_cast<double>(forecaster_.followed().size());
  if (training > 0)
    now.thrift = std::clamp(horizon().seconds / (kSpendingShare * training), 0.0, 1.0);
  now.tolls = ledger_.tolls(most_running_, model()->doubt());

  for (const TrialId trial : forecaster_.followed()) {
    if (!paused_.contains(trial)) continue;
    const bool restarts = !run().suspended().contains(trial);
    const double own = priority(now, curves_.at(trial), restarts ? start_seconds_ : 0);
    if (now.best_paused && own <= now.paused_priority) continue;
    now.best_paused = trial;
    now.paused_priority = own;
  }
  const std::vector<Prospect>& candidates = forecaster_.candidates();
  for (std::size_t at = 0; at < candidates.size() && !curves_.has_tried_all(); ++at) {
    const double own = priority(now, candidates[at], start_seconds_);
    if (own <= now.new_priority) continue;
    now.best_candidate = at;
    now.new_priority = own;
  }
  return now;
}

bool AutoScheduler::has_chance(TrialId trial) const {
  const auto [mean, deviation] = curves_.at(trial).belief;
  return normal_cdf((mean - market().bar) / std::max(deviation, 1e-9)) >= kLeastChance;
}

std::optional<TrialId> AutoScheduler::next_to_resume(SlotDemand demand) const {
  if (paused_.empty()) return std::nullopt;
  if (!unjudged_.empty()) return *unjudged_.begin();
  const Market& now = market();
  const auto leader = [&] {
    if (now.best_paused) return *now.best_paused;
    return std::ranges::min(paused_, {}, [this](TrialId id) { return curves_.best_loss(id); });
  };
  if (demand == SlotDemand::contested) {
    if (curves_.has_tried_all()) return leader();
    const bool beats_new = now.paused_priority > now.new_priority && !wants_audit();
    return beats_new ? now.best_paused : std::nullopt;
  }
  if (now.best_paused && has_chance(*now.best_paused)) return now.best_paused;
  // The searcher may be waiting for the paused trials to end, or none may have run its course.
  if (demand == SlotDemand::last_call && (!curves_.any_completed() || run().has_undrawn_trials()))
    return leader();
  return std::nullopt;
}

std::optional<ForecastTask> AutoScheduler::take_forecast_task() {
  const Horizon ahead = horizon();
  const bool time_runs_out = ahead.seconds < 0.85 * seconds_left_at_fit_ && market().thrift < 1;
  const bool is_all_there = !run().has_undrawn_trials() && run().running().empty();
  auto task = forecaster_.take_task(ahead, time_runs_out || is_all_there);
  if (task) seconds_left_at_fit_ = ahead.seconds;
  return task;
}

void AutoScheduler::on_forecast(Forecast forecast) {
  market_.reset();
  const SetUpClock& clock = run().set_up();
  start_seconds_ =
      clock.seconds() / static_cast<double>(std::max<std::uint64_t>(clock.attempts(), 1));
  forecaster_.on_forecast(std::move(forecast), horizon());
}

// Where trials report only once, a searcher's own model knows better.
Advice AutoScheduler::advice() const {
  if (curves_.end_rung() == curves_.first_rung()) return {};
  return {forecaster_.model(), wants_audit()};
}

SchedulerKind describe_auto_scheduler() {
  return {{"auto",
           {},
           "Forecasts each trial's end, and gives each slot to what promises most for its cost",
           {time_attr_option("training_iteration"),
            {"max_t", {}, "The most time that a trial gets"},
            {"grace_period", 1, "No trial is judged before this time"}}},
          scheduler_of<AutoScheduler>};
}
const Registered<SchedulerKind> auto_scheduler(describe_auto_scheduler);

}  // namespace
}  // namespace stretto
