#include <cmath>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/random.h"
#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

// Asynchronous successive halving (Li et al., MLSys 2020). A trial that falls behind at a rung is
// stopped. With "promote" it is paused instead, and resumes if it comes to be among the best there;
// where it cannot be paused, it is judged as without.
class Asha final : public Scheduler {
 public:
  explicit Asha(const SchedulerTask& task);

  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  void on_phase(TrialId trial, Phase phase) override;
  void on_fact(const Fact& fact) override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

 private:
  // A bracket's rungs, in rising order.
  using Ladder = std::vector<Rung>;

  struct TrialState {
    std::size_t bracket = 0;
    // One bit for each rung in which the trial has a score.
    std::uint64_t scored = 0;
    std::size_t latest_rung = 0;
    double latest_score = 0;
    // It was told to pause there, and has not yet: a rerun must not slip past the rung.
    bool owes_pause = false;
  };

  // What the latest report has shown.
  enum class News : std::uint8_t { nothing, diverged, behind, not_behind };

  std::size_t draw_bracket(std::size_t trial_index) const;

  ProgressReader progress_;
  std::uint64_t seed_;
  News news_ = News::nothing;
  bool promote_;
  std::vector<Ladder> brackets_;
  std::vector<TrialState> trials_;
  bool any_completed_ = false;
};

Asha::Asha(const SchedulerTask& task)
    : Scheduler(task),
      progress_(task),
      seed_(task.settings.search_seed),
      promote_(task.spec.flag("promote")) {
  const double max_t = task.spec.real("max_t");
  const double grace_period = task.spec.real("grace_period");
  const double factor = task.spec.real("reduction_factor");
  const double brackets = task.spec.real("brackets");
  if (task.spec.flag("stop_last_trials")) own_traits().max_t = max_t;
  own_traits().first_rung = {grace_period};
  own_traits().needs_pauses = own_traits().may_pause = own_traits().pauses_judge = promote_;
  require(grace_period > 0, "ASHA's grace_period must be above 0, not {:g}.", grace_period);
  require(max_t >= grace_period, "ASHA's max_t ({:g}) must be at least its grace_period ({:g}).",
          max_t, grace_period);
  require(factor > 1, "ASHA's reduction_factor must be above 1, not {:g}.", factor);
  require(brackets >= 1, "ASHA needs at least 1 bracket, not {:g}.", brackets);

  Ladder rungs;
  const auto level = [&] { return grace_period * std::pow(factor, rungs.size()); };
  while (level() <= max_t) {
    require(rungs.size() < kMaxRungs,
            "ASHA would have more than {} rungs. Raise reduction_factor or lower max_t.",
            kMaxRungs);
    rungs.emplace_back(level(), factor);
  }
  // Each further bracket skips one more of the early rungs.
  for (auto first = rungs.begin();
       first != rungs.end() && static_cast<double>(brackets_.size()) < brackets; ++first) {
    brackets_.emplace_back(first, rungs.end());
  }
}

std::size_t Asha::draw_bracket(std::size_t trial_index) const {
  // A bracket is e times as likely as the next, which has one rung less.
  Random random = random_for(seed_, SeedUse::bracket, trial_index);
  return static_cast<std::size_t>(-std::log(1 - random.uniform())) % brackets_.size();
}

void Asha::learn(TrialId trial, const Report& report) {
  news_ = News::nothing;
  const auto reading = progress_.read(report);
  if (!reading) return;

  TrialState& state = trials_[index_of(trial)];
  Ladder& bracket = brackets_[state.bracket];
  const auto compare_at = [&](const Rung& rung) {
    news_ = rung.is_behind(state.latest_score) ? News::behind : News::not_behind;
  };
  if (const Rung& latest = bracket[state.latest_rung];
      state.owes_pause && reading->time >= latest.time())
    return compare_at(latest);
  for (std::size_t index = bracket.size(); index-- > 0;) {
    const std::uint64_t bit = std::uint64_t{1} << index;
    if (reading->time < bracket[index].time() || (state.scored & bit) != 0) continue;
    if (reading->diverged) {
      news_ = News::diverged;
      return;
    }
    state.scored |= bit;
    state.latest_rung = index;
    state.latest_score = reading->score;
    compare_at(bracket[index]);
    return bracket[index].record({reading->score, trial});
  }
}

Decision Asha::decide(TrialId trial, const Report& report) const {
  if (news_ == News::nothing) return {};
  if (news_ == News::diverged) return kStopEarly;
  if (promote_ && report.can_wait()) {
    const TrialState& state = trials_[index_of(trial)];
    const Rung& rung = brackets_[state.bracket][state.latest_rung];
    return rung.earns_promotion({state.latest_score, trial}) ? Decision{} : kPause;
  }
  Decision decision = news_ == News::behind ? kStopEarly : Decision{};
  decision.wanted_to_pause = promote_;
  return decision;
}

void Asha::on_fact(const Fact& fact) {
  const auto* reported = std::get_if<Reported>(&fact);
  if (reported != nullptr && std::exchange(news_, News::nothing) >= News::behind)
    trials_[index_of(reported->trial)].owes_pause = reported->report.verdict == Verdict::pause;
}

void Asha::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == trials_.size()) trials_.push_back({draw_bracket(index_of(trial))});
  TrialState& state = trials_[index_of(trial)];
  PausedQueue& paused = brackets_[state.bracket][state.latest_rung].paused();
  if (phase == Phase::paused) {
    paused.add({state.latest_score, trial});
    state.owes_pause = false;
  } else {
    paused.remove({state.latest_score, trial});
  }
  any_completed_ = any_completed_ || phase == Phase::completed;
}

std::optional<TrialId> Asha::next_to_resume(SlotDemand demand) const {
  // Too few trials may have come for any to earn the last promotions, or the searcher may be
  // waiting for the paused ones to end. The leader goes on then.
  const bool leader_goes_on =
      demand == SlotDemand::last_call && (!any_completed_ || trials_.size() < planned_trials());
  const Rung* chosen = nullptr;
  for (const Ladder& bracket : brackets_) {
    for (const Rung& rung : bracket) {
      if (rung.paused().empty() || (chosen != nullptr && chosen->time() >= rung.time())) continue;
      if (leader_goes_on || rung.earns_promotion(rung.paused().best())) chosen = &rung;
    }
  }
  if (chosen == nullptr) return std::nullopt;
  return chosen->paused().best().trial;
}

SchedulerKind describe_asha() {
  return {{"asha",
           {"async_hyperband", "asynchyperband"},
           "Asynchronous successive halving: trials are compared at fixed times, the rungs, and "
           "one that is behind stops",
           {time_attr_option("training_iteration"),
            {"max_t", 100, "The most time that a trial gets"},
            {"grace_period", 1,
             "The time of the first rung, which is a point at which trials are compared"},
            {"reduction_factor", 4,
             "One trial in this many passes a rung, and each rung comes this many times later than "
             "the last"},
            {"brackets", 1,
             "How many groups the trials are split into; each further group skips one more of the "
             "early rungs"},
            {"stop_last_trials", true, "Whether trials are stopped at max_t"},
            {"promote", false, "A trial that is behind pauses, and may be promoted later"}}},
          scheduler_of<Asha>};
}
const Registered<SchedulerKind> asha(describe_asha);

}  // namespace
}  // namespace stretto
