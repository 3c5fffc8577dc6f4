#pragma once

#include <deque>
#include <vector>

#include "schedule/bracket.h"
#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"

namespace stretto {

// Hyperband (Li et al., JMLR 2018): trials fill brackets of synchronous successive halving in turn,
// from the one that stops none to the one that stops most, or with "most_halving_first" the other
// way round, as BOHB has it (Falkner et al., ICML 2018). Brackets do not wait for each other.
class HyperBand final : public Scheduler {
 public:
  HyperBand(const Spec& spec, Objective objective);

  void on_plan(std::optional<std::uint64_t> trials) override;
  void on_phase(TrialId trial, Phase phase) override;
  Decision on_report(TrialId trial, const Report& report) override;
  std::optional<TrialId> next_to_stop() const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;
  bool exhausted(const Report& report) const override;
  std::optional<FirstRung> first_rung() const override;
  bool pauses() const override { return true; }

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
  double max_t_;
  double factor_;
  bool stop_last_trials_;
  std::vector<Layout> layouts_;
  std::uint64_t planned_ = UINT64_MAX;

  std::deque<Bracket> brackets_;
  // By trial.
  std::vector<std::uint32_t> bracket_of_;
  // Each paused trial is in the one for its fate.
  TrialSet promoted_;
  TrialSet undecided_;
  TrialSet out_;
};

}  // namespace stretto
