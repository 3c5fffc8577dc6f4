#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "schedule/bracket.h"
#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

using Fate = Bracket::Fate;

// 81 / 3^4 must be 1, whatever pow() makes of it.
double whole_part(double number) { return std::floor(number + 1e-9); }

// Hyperband (Li et al., JMLR 2018): trials fill brackets of synchronous successive halving in turn,
// from the one that stops none to the one that stops most, or with `most_halving_first` the other
// way round, as BOHB has it (Falkner et al., ICML 2018). Brackets do not wait for each other.
class HyperBand final : public Scheduler {
 public:
  HyperBand(const SchedulerTask& task, bool most_halving_first);

  void on_phase(TrialId trial, Phase phase) override;
  void on_fact(const Fact& fact) override;
  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  std::optional<TrialId> next_to_stop() const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

 private:
  struct Layout {
    std::uint64_t size = 0;
    std::vector<double> rung_times;
  };

  void enrol(TrialId trial);
  void fit_last_bracket_to_plan();
  Bracket& bracket_of(TrialId trial) { return brackets_[bracket_of_[index_of(trial)]]; }
  void update_fates(Bracket& bracket);
  void file_paused(TrialId trial);

  ProgressReader progress_;
  double factor_;
  // The latest report was its trial's first at a rung.
  bool arrives_ = false;
  std::vector<Layout> layouts_;

  std::deque<Bracket> brackets_;
  // It is indexed by trial.
  std::vector<std::uint32_t> bracket_of_;
  // Each paused trial is in the one for its fate.
  TrialSet promoted_;
  TrialSet undecided_;
  TrialSet out_;
};

HyperBand::HyperBand(const SchedulerTask& task, bool most_halving_first)
    : Scheduler(task), progress_(task), factor_(task.spec.real("reduction_factor")) {
  const double max_t = task.spec.real("max_t");
  // A restore can raise max_t, but the brackets stay as they were filled.
  const double span = task.spec.number("first_max_t", max_t);
  require(std::min(span, max_t) >= 1 && std::isfinite(span),
          "HyperBand's max_t must be a finite number of at least 1, not {:g}.", max_t);
  require(factor_ > 1, "HyperBand's reduction_factor must be above 1, not {:g}.", factor_);
  const double count = std::round(std::log(span) / std::log(factor_)) + 1;
  require(count <= kMaxRungs,
          "HyperBand would have more than {} rungs. Raise reduction_factor or lower max_t.",
          kMaxRungs);
  for (int halvings = 0; halvings < count; ++halvings) {
    const double thinning = std::pow(factor_, halvings);
    double time = whole_part(span / thinning);
    if (time == 0) break;
    const double size = std::ceil((count / (halvings + 1) * thinning) - 1e-9);
    Layout& layout = layouts_.emplace_back();
    layout.size = static_cast<std::uint64_t>(std::min<double>(size, UINT32_MAX));
    while (std::ssize(layout.rung_times) < halvings) {
      layout.rung_times.push_back(std::exchange(time, whole_part(time * factor_)));
    }
  }
  if (task.spec.flag("stop_last_trials")) own_traits().max_t = max_t;
  if (const auto& times = layouts_.back().rung_times; !times.empty())
    own_traits().first_rung = {times.front(), "max_t"};
  own_traits().needs_pauses = own_traits().may_pause = own_traits().pauses_judge = true;
  if (most_halving_first) std::ranges::reverse(layouts_);
}

void HyperBand::on_fact(const Fact& fact) {
  if (changes_plan(fact) && !brackets_.empty()) fit_last_bracket_to_plan();
}

// The last bracket halves the trials that it gets, and does not wait for more.
void HyperBand::fit_last_bracket_to_plan() {
  Bracket& last = brackets_.back();
  const std::uint64_t left =
      planned_trials() - std::min<std::uint64_t>(index_of(last.first()), planned_trials());
  last.resize(std::min(layouts_[(brackets_.size() - 1) % layouts_.size()].size, left));
  update_fates(last);
}

void HyperBand::enrol(TrialId trial) {
  const auto layout_of = [&](std::size_t bracket) -> const Layout& {
    return layouts_[bracket % layouts_.size()];
  };
  if (brackets_.empty() || index_of(trial) - index_of(brackets_.back().first()) ==
                               layout_of(brackets_.size() - 1).size) {
    brackets_.emplace_back(trial, layout_of(brackets_.size()).rung_times, factor_);
    fit_last_bracket_to_plan();
  }
  brackets_.back().add_trial();
  bracket_of_.push_back(static_cast<std::uint32_t>(brackets_.size() - 1));
}

void HyperBand::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == bracket_of_.size()) enrol(trial);
  Bracket& bracket = bracket_of(trial);
  promoted_.erase(trial);
  out_.erase(trial);
  const bool was_undecided = undecided_.erase(trial);
  if (was_undecided && phase == Phase::running) bracket.promote(trial);
  bracket.set_present(trial, !has_ended(phase));
  if (phase == Phase::paused) file_paused(trial);
  update_fates(bracket);
}

void HyperBand::file_paused(TrialId trial) {
  switch (bracket_of(trial).fate(trial)) {
    case Fate::goes_on: promoted_.insert(trial); break;
    case Fate::undecided: undecided_.insert(trial); break;
    case Fate::out: out_.insert(trial); break;
  }
}

void HyperBand::update_fates(Bracket& bracket) {
  for (const TrialId trial : bracket.decide()) {
    if (undecided_.erase(trial)) file_paused(trial);
  }
}

void HyperBand::learn(TrialId trial, const Report& report) {
  Bracket& bracket = bracket_of(trial);
  const auto reading = progress_.read(report);
  arrives_ = bracket.fate(trial) != Fate::out && reading && bracket.is_due(trial, reading->time);
  if (!arrives_) return;
  if (reading->diverged) {
    bracket.eliminate(trial);
  } else {
    bracket.arrive({reading->score, trial}, report.can_wait());
  }
  update_fates(bracket);
}

Decision HyperBand::decide(TrialId trial, const Report& report) const {
  const Fate fate = brackets_[bracket_of_[index_of(trial)]].fate(trial);
  if (arrives_ && fate == Fate::undecided) return kPause;
  Decision decision = fate == Fate::out ? kStopEarly : Decision{};
  decision.wanted_to_pause = arrives_ && !report.can_wait();
  return decision;
}

std::optional<TrialId> HyperBand::next_to_stop() const { return out_.first(); }

std::optional<TrialId> HyperBand::next_to_resume(SlotDemand demand) const {
  if (!promoted_.empty() || demand != SlotDemand::last_call || undecided_.empty())
    return promoted_.first();
  // The searcher holds back the trials that a rung is waiting for, so the leader goes on.
  return std::ranges::max(undecided_, {}, [this](TrialId trial) {
    return brackets_[bracket_of_[index_of(trial)]].record_of(trial);
  });
}

template <bool kMostHalvingFirst>
SchedulerKind hyperband_kind(std::string_view name, std::string_view help) {
  return {{name,
           {},
           help,
           {time_attr_option("training_iteration"),
            {"max_t", 81, "The most time that a trial gets"},
            {"reduction_factor", 3,
             "One trial in this many passes a rung, which is a point at which trials are compared"},
            {"stop_last_trials", true, "Whether trials are stopped at max_t"}}},
          [](const SchedulerTask& task) -> std::unique_ptr<Scheduler> {
            return std::make_unique<HyperBand>(task, kMostHalvingFirst);
          }};
}

SchedulerKind describe_hyperband() {
  return hyperband_kind<false>(
      "hyperband",
      "Successive halving in groups of trials, the brackets. A trial pauses at each rung until it "
      "is known to be among the best of its group");
}
const Registered<SchedulerKind> hyperband(describe_hyperband);

SchedulerKind describe_hyperband_for_bohb() {
  return hyperband_kind<true>("hb_bohb", "Hyperband that starts with its largest bracket");
}
const Registered<SchedulerKind> hyperband_for_bohb(describe_hyperband_for_bohb);

}  // namespace
}  // namespace stretto
