#pragma once

#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {

// Population based training (Jaderberg et al., 2017). After each interval, a trial that is among
// the worst goes on from the checkpoint of one among the best; schedule/mutation.h changes the
// config. With "synch", all are compared at the same time. A population larger than the machine
// takes turns.
class Pbt final : public Scheduler {
 public:
  Pbt(const Spec& spec, Objective objective, std::uint64_t seed);

  void on_plan(std::optional<std::uint64_t> trials) override;
  void on_phase(TrialId trial, Phase phase) override;
  Decision on_report(TrialId trial, const Report& report) override;
  void on_checkpoint(TrialId trial, std::uint64_t sequence) override;
  void on_cloned(Exploit exploit) override;
  std::optional<Exploit> next_to_clone() const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;
  std::optional<FirstRung> first_rung() const override;
  bool pauses() const override { return true; }
  bool clones() const override { return true; }

 private:
  struct Member {
    Phase phase = Phase::waiting;
    // These three are of the report at which it was last compared. A clone has no score yet.
    std::optional<double> score;
    double time = 0;
    std::uint64_t sequence = 0;
    // Of its newest checkpoint's report.
    std::uint64_t saved = 0;
    // With "synch": it has been compared in this round.
    bool at_barrier = false;
  };

  void set_score(TrialId trial, std::optional<double> score);
  std::size_t quantile_size() const;
  std::size_t rank_of(TrialId trial) const;
  std::optional<TrialId> source_for(TrialId trial) const;
  Decision compare(TrialId trial);
  void end_round_if_complete();

  ProgressReader progress_;
  std::uint64_t seed_;
  double interval_;
  double burn_in_;
  double quantile_;
  bool synch_;

  std::uint64_t planned_ = UINT64_MAX;
  std::vector<Member> members_;
  std::size_t live_ = 0;
  // The trials report the time themselves, so a clone's goes on from its source's.
  bool time_is_cloned_ = false;
  double barrier_;
  // With "synch": the size of the last round's quantiles, which its clones do not shrink.
  std::size_t round_quantile_ = 0;
  // The live members that have a score, worst first.
  std::vector<Standing> ranking_;
  std::set<TrialId> to_replace_;
  // The paused members: those that may resume, by how far they have come, and the rest.
  std::set<std::pair<double, TrialId>> ready_;
  std::set<TrialId> held_;
};

}  // namespace stretto
