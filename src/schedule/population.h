#pragma once

#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {

// What PBT and PB2 share. After each interval, a trial that is among the worst goes on from the
// checkpoint of one among the best, with a new config. With "synch", all are compared at the same
// time. A population larger than the machine takes turns.
class Population : public Scheduler {
 public:
  // The options that both have, and then their own.
  static std::vector<AlgorithmOption> options_and(const std::vector<AlgorithmOption>& own);

  explicit Population(const SchedulerTask& task);

  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  void on_phase(TrialId trial, Phase phase) override;
  void on_fact(const Fact& fact) override;
  std::optional<Exploit> next_to_clone() const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

 private:
  struct Member {
    Phase phase = Phase::waiting;
    // These three are of the report at which it was last compared. A clone has no score yet.
    std::optional<double> score;
    double time = 0;
    std::uint64_t sequence = 0;
    // It is set with "synch", once the trial has been compared in this round.
    bool at_barrier = false;
  };

  virtual std::function<Value(Random&)> config_for_clone_of(const Trial& source) const = 0;

  double due_time(TrialId trial) const;
  void set_score(TrialId trial, std::optional<double> score);
  std::size_t quantile_size() const;
  std::size_t rank_of(TrialId trial) const;
  std::optional<TrialId> source_for(TrialId trial) const;
  bool is_to_be_replaced(TrialId trial) const;
  void on_cloned(const Cloned& cloned);
  void end_round_if_complete();

  ProgressReader progress_;
  std::uint64_t seed_;
  double interval_;
  double burn_in_;
  double quantile_;
  bool synch_;

  // The latest report was one at which its trial is compared.
  bool compared_ = false;
  std::vector<Member> members_;
  std::size_t live_ = 0;
  // The trials report the time themselves, so a clone's goes on from its source's.
  bool time_is_cloned_ = false;
  double barrier_;
  // With "synch", this is the size of the last round's quantiles, which its clones do not shrink.
  std::size_t round_quantile_ = 0;
  // The live members that have a score, worst first.
  std::vector<Standing> ranking_;
  std::set<TrialId> to_replace_;
  // The paused members: those that may resume, by how far they have come, and the rest.
  std::set<std::pair<double, TrialId>> ready_;
  std::set<TrialId> held_;
};

}  // namespace stretto
