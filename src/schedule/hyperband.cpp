#include "schedule/hyperband.h"

#include <algorithm>
#include <cmath>

namespace stretto {
namespace {

using Fate = Bracket::Fate;

std::optional<TrialId> first_of(const TrialSet& trials) {
  return trials.empty() ? std::nullopt : std::optional(*trials.begin());
}

// 81 / 3^4 must be 1, whatever pow() makes of it.
double whole_part(double number) { return std::floor(number + 1e-9); }

}  // namespace

HyperBand::HyperBand(const Spec& spec, Objective objective)
    : progress_("HyperBand", spec, "training_iteration", std::move(objective)),
      max_t_(spec.number("max_t", 81)),
      factor_(spec.number("reduction_factor", 3)),
      stop_last_trials_(spec.flag("stop_last_trials", true)) {
  // A restore can raise max_t, but the brackets stay as they were filled.
  const double span = spec.number("first_max_t", max_t_);
  require(std::min(span, max_t_) >= 1 && std::isfinite(span),
          "HyperBand's max_t must be a finite number of at least 1, not {:g}.", max_t_);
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
  if (spec.flag("most_halving_first", false)) std::ranges::reverse(layouts_);
}

void HyperBand::on_plan(std::optional<std::uint64_t> trials) {
  planned_ = trials.value_or(UINT64_MAX);
  if (!brackets_.empty()) fit_last_bracket_to_plan();
}

// The last bracket halves the trials that it gets, and does not wait for more.
void HyperBand::fit_last_bracket_to_plan() {
  Bracket& last = brackets_.back();
  const std::uint64_t left = planned_ - std::min<std::uint64_t>(index_of(last.first()), planned_);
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

bool HyperBand::exhausted(const Report& report) const {
  return stop_last_trials_ && progress_.has_reached(report, max_t_);
}

Decision HyperBand::on_report(TrialId trial, const Report& report) {
  if (exhausted(report)) return {Verdict::stop, StopReason::max_t};
  Bracket& bracket = bracket_of(trial);
  if (bracket.fate(trial) == Fate::out) return kStopEarly;
  const auto reading = progress_.read(report);
  if (!reading || !bracket.is_due(trial, reading->time)) return {};
  if (reading->diverged) {
    bracket.eliminate(trial);
  } else {
    bracket.arrive({reading->score, trial}, report.can_pause);
  }
  update_fates(bracket);
  if (bracket.fate(trial) == Fate::undecided) return kPause;
  Decision decision = bracket.fate(trial) == Fate::out ? kStopEarly : Decision{};
  decision.wanted_to_pause = !report.can_pause;
  return decision;
}

std::optional<TrialId> HyperBand::next_to_stop() const { return first_of(out_); }

std::optional<TrialId> HyperBand::next_to_resume(SlotDemand demand) const {
  if (!promoted_.empty() || demand != SlotDemand::last_call || undecided_.empty())
    return first_of(promoted_);
  // The searcher holds back the trials that a rung is waiting for, so the leader goes on.
  return std::ranges::max(undecided_, {}, [this](TrialId trial) {
    return brackets_[bracket_of_[index_of(trial)]].record_of(trial);
  });
}

std::optional<FirstRung> HyperBand::first_rung() const {
  const Layout& most_halving = *std::ranges::max_element(
      layouts_, {}, [](const Layout& layout) { return layout.rung_times.size(); });
  if (most_halving.rung_times.empty()) return std::nullopt;
  return FirstRung{progress_.time_attr(), most_halving.rung_times.front(), "max_t"};
}

}  // namespace stretto
