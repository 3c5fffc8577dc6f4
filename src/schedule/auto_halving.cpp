#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

constexpr double kRungSpacing = 3;
constexpr double kFirstRungs = 3;
// Trials are compared only between these shares of the way.
constexpr double kEarliestShare = 1. / 250;
constexpr double kLatestShare = 0.75;
// A trial is expected to gain this much more, as a share of what it gained since its last rung.
constexpr double kMomentum = 0.7;
constexpr double kLeniency = 0.8;
constexpr std::size_t kChampions = 3;

// One in this many goes on. The first rungs weed out the many; at later ones, where all are good,
// a wrong choice costs more. As a searcher learns, new trials outdo the old more often, so a rung
// gets choosier as it fills.
double reduction_factor(bool among_first_rungs, double reached) {
  return (among_first_rungs ? 3.6 : 2.2) * std::pow(1 + (std::min(reached, 3000.) / 30), 0.05);
}

// The scheduler named "auto": asynchronous halving that learns from the trials how long they are
// and whether they can pause. docs/schedulers.md gives its rules, and the reasons for them.
class AutoHalving final : public Scheduler {
 public:
  explicit AutoHalving(const SchedulerTask& task);

  void on_phase(TrialId trial, Phase phase) override;
  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

 private:
  static constexpr double kNoScore = -std::numeric_limits<double>::infinity();

  // A rung, with the standings that trials had on reaching it.
  struct Level {
    double time = 0;
    // Two divisions of them. A trial must be among the fewer leaders to go on, and is paused again
    // only once it has left the more, so that one at the divide does not stop and start.
    SplitRanking<Standing> strict;
    SplitRanking<Standing> lenient;
    double best = kNoScore;
    // The least that any of the champions had here.
    double champions_score = -kNoScore;
    PausedQueue paused;

    void record(Standing standing, bool among_first_rungs);
  };

  struct TrialState {
    double best = kNoScore;
    double best_at_rung = kNoScore;
    // It has one for each rung that the trial has reached.
    std::vector<double> scores;
    // It was resumed for want of a better trial, and runs as far as the next rung.
    bool excused = false;

    double score() const { return scores.empty() ? kNoScore : scores.back(); }
  };

  std::size_t rungs_up_to(double time) const;
  void enter(TrialId trial, std::size_t rungs);
  void on_completed(TrialId trial);
  double earliest_time() const;
  bool is_near_the_end(double time) const;
  bool goes_on(const Level& level, Standing standing, bool leniently) const;

  ProgressReader progress_;
  // The latest report was its trial's first at a rung.
  bool arrives_ = false;
  std::vector<Level> levels_;
  std::vector<TrialState> trials_;
  // The best few of those that have run their course.
  std::set<Standing> champions_;
  std::uint64_t cut_short_ = 0;
  double furthest_ = 0;
  bool any_completed_ = false;
};

AutoHalving::AutoHalving(const SchedulerTask& task) : Scheduler(task), progress_(task) {
  const double grace_period = task.spec.real("grace_period");
  const double max_t = task.spec.number("max_t", HUGE_VAL);
  require(grace_period > 0, "grace_period must be above 0, not {:g}.", grace_period);
  require(max_t >= grace_period, "max_t ({:g}) must be at least grace_period ({:g}).", max_t,
          grace_period);
  own_traits().max_t = max_t;
  own_traits().may_pause = true;
  levels_.push_back({grace_period});
}

void AutoHalving::Level::record(Standing standing, bool among_first_rungs) {
  const auto reached = static_cast<double>(strict.size() + 1);
  const double factor = reduction_factor(among_first_rungs, reached);
  const auto count = [&](double leaders) {
    return static_cast<std::size_t>(std::min(leaders, reached));
  };
  strict.add(standing, count((reached + 0.5) / factor));
  lenient.add(standing, count((reached + 1.5) / (kLeniency * factor)));
  best = std::max(best, standing.score);
}

// Few trials could not fill many rungs, so they start at a later one.
double AutoHalving::earliest_time() const {
  const double share = std::max(kEarliestShare, 1.5 / static_cast<double>(planned_trials()));
  return std::max(share * furthest_, levels_.front().time);
}

bool AutoHalving::is_near_the_end(double time) const {
  return any_completed_ && time >= kLatestShare * furthest_;
}

bool AutoHalving::goes_on(const Level& level, Standing standing, bool leniently) const {
  if (level.time < earliest_time() || is_near_the_end(level.time)) return true;
  // Once every trial has been drawn, the slots have no better use.
  const auto& field =
      leniently || trials_.size() >= planned_trials() ? level.lenient : level.strict;
  return field.is_leader(standing) || standing.score > level.champions_score;
}

std::size_t AutoHalving::rungs_up_to(double time) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(levels_, time, {}, &Level::time) -
                                  levels_.begin());
}

void AutoHalving::learn(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  if (!reading) return;
  furthest_ = std::max(furthest_, reading->time);
  while (levels_.back().time < furthest_ && levels_.size() < kMaxRungs)
    levels_.push_back({levels_.back().time * kRungSpacing});

  TrialState& state = trials_[index_of(trial)];
  state.best = std::max(state.best, reading->score);
  const std::size_t passed = rungs_up_to(reading->time);
  arrives_ = passed > state.scores.size();
  if (arrives_ && !reading->diverged) enter(trial, passed);
}

Decision AutoHalving::decide(TrialId trial, const Report& report) const {
  const auto reading = progress_.read(report);
  if (!reading) return {};
  if (arrives_ && reading->diverged) return kStopEarly;
  const TrialState& state = trials_[index_of(trial)];
  const std::size_t passed = rungs_up_to(reading->time);
  // A trial that runs again may not have come back to its rung yet.
  if (is_near_the_end(reading->time) || passed == 0 || passed < state.scores.size() ||
      state.excused)
    return {};

  const Level& level = levels_[passed - 1];
  const Standing standing{state.score(), trial};
  if (report.can_pause) return goes_on(level, standing, !arrives_) ? Decision{} : kPause;
  // Until a trial has run its course, any rung may turn out to be far too early.
  const bool may_stop = any_completed_ || cut_short_ < planned_trials() / 4;
  const bool stops =
      arrives_ && may_stop && standing.score < level.best && !goes_on(level, standing, false);
  return stops ? kStopEarly : Decision{};
}

void AutoHalving::enter(TrialId trial, std::size_t rungs) {
  TrialState& state = trials_[index_of(trial)];
  const double gain = state.best - state.best_at_rung;
  state.scores.resize(rungs, state.best + (std::isfinite(gain) ? kMomentum * gain : 0));
  state.best_at_rung = state.best;
  state.excused = false;
  Level& level = levels_[rungs - 1];
  level.record({state.score(), trial},
               level.time < std::pow(kRungSpacing, kFirstRungs) * earliest_time());
}

// A searcher fills the first rungs with quick starters. That must not shut out trials that start as
// slowly as those that ended best.
void AutoHalving::on_completed(TrialId trial) {
  any_completed_ = true;
  champions_.insert({trials_[index_of(trial)].best, trial});
  if (champions_.size() > kChampions) champions_.erase(champions_.begin());
  if (champions_.size() < kChampions) return;
  for (std::size_t rung = 0; rung < levels_.size(); ++rung) {
    double& least = levels_[rung].champions_score = -kNoScore;
    for (const Standing& champion : champions_) {
      const std::vector<double>& scores = trials_[index_of(champion.trial)].scores;
      if (rung < scores.size()) least = std::min(least, scores[rung]);
    }
  }
}

void AutoHalving::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == trials_.size()) trials_.emplace_back();
  TrialState& state = trials_[index_of(trial)];
  // Before a restore, another scheduler may have paused it short of the first rung.
  Level& level = levels_[std::max<std::size_t>(state.scores.size(), 1) - 1];
  const Standing standing{state.score(), trial};
  if (phase == Phase::paused) {
    level.paused.add(standing);
  } else if (level.paused.remove(standing)) {
    state.excused = !goes_on(level, standing, false);
  }
  cut_short_ += phase == Phase::cut_short ? 1 : 0;
  if (phase == Phase::completed) on_completed(trial);
}

std::optional<TrialId> AutoHalving::next_to_resume(SlotDemand demand) const {
  // The searcher may be waiting for the paused trials to end, or none may have run its course.
  const bool leader_goes_on =
      demand == SlotDemand::last_call && (!any_completed_ || trials_.size() < planned_trials());
  for (const Level& level : std::views::reverse(levels_)) {
    if (level.paused.empty()) continue;
    const Standing best = level.paused.best();
    if (leader_goes_on || goes_on(level, best, false)) return best.trial;
  }
  return std::nullopt;
}

SchedulerKind describe_auto_halving() {
  return {{"auto",
           {},
           "Halving that needs no options: a trial that is behind pauses if it can, and else stops",
           {time_attr_option("training_iteration"),
            {"max_t", {}, "The most time that a trial gets"},
            {"grace_period", 1, "No trial is judged before this time"}}},
          scheduler_of<AutoHalving>};
}
const Registered<SchedulerKind> auto_halving(describe_auto_halving);

}  // namespace
}  // namespace stretto
