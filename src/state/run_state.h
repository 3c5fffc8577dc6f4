#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/trial_set.h"
#include "journal/facts.h"
#include "state/set_up_clock.h"
#include "state/trial.h"

namespace stretto {

// The state of a run: the sum of its journal's entries, and nothing else. The engine and a reader
// of a folder build it in the same way, through apply().
class RunState {
 public:
  // Throws an Error of kind `corrupt` for an entry that cannot follow those before it.
  void apply(const Entry& entry);

  std::uint64_t entry_count() const { return entry_count_; }
  const Settings& settings() const { return settings_; }
  // What trials are ranked by: the run's objective, or else its scheduler's.
  const Objective& objective() const { return objective_; }
  // What the user has checkpoints ranked by, if anything; and that or else the run's objective.
  const Objective& score_attribute() const { return score_attribute_; }
  const Objective& checkpoint_objective() const;
  // Whether any checkpoint has been reported with the metric of the latter.
  bool has_ranked_checkpoint() const { return has_ranked_checkpoint_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Cluster& cluster() const { return cluster_; }
  const std::vector<Finding>& findings() const { return findings_; }
  // Oldest first. Those that changed a trial's size from its last attempt's.
  const std::vector<Allocated>& resizes() const { return resizes_; }
  bool has_elastic_trials() const { return has_elastic_trials_; }
  bool has_instruction(const std::string& id) const { return instructions_.contains(id); }
  bool has_finding(std::string_view code, std::string_view subject) const;

  // References to trials stay valid.
  const std::deque<Trial>& trials() const { return trials_; }
  const Trial& trial(TrialId id) const { return trials_.at(index_of(id)); }
  // Trials that are pending and suspended are not among these, but among the next.
  const TrialSet& pending() const { return pending_; }
  const TrialSet& promoted() const { return promoted_; }
  // Those that are paused or promoted, and still have their processes.
  const TrialSet& suspended() const { return suspended_; }
  const SetUpClock& set_up() const { return set_up_; }
  const TrialSet& running() const { return running_; }
  const TrialSet& paused() const { return paused_; }
  // Running trials that wait for room for their workers, longest first.
  const std::vector<TrialId>& borrowers() const { return borrowers_; }
  // Those that have a process there.
  std::vector<TrialId> running_on(NodeId node) const;
  std::size_t count(TrialStatus status) const {
    return counts_.at(static_cast<std::size_t>(status));
  }

  // Whether a clone that has not ended needs the checkpoint.
  bool is_pinned(TrialId id, std::uint32_t checkpoint) const;

  // "ab12c_00003", and "train_ab12c_00003".
  std::string id_of(TrialId trial) const;
  std::string name_of(const Trial& trial) const;

  // Returns nothing if the run has no end.
  std::optional<std::uint64_t> planned_trials() const { return planned_trials_; }
  bool has_undrawn_trials() const { return !planned_trials_ || trials_.size() < *planned_trials_; }

  // Seconds for which a driver has been running, over all restores.
  double elapsed(double now) const { return earlier_seconds_ + (now - started_at_); }
  double started_at() const { return started_at_; }
  double latest_time() const { return latest_time_; }
  // Absent while the run is live, and if its driver was killed.
  const std::optional<RunEnded>& ended() const { return ended_; }

 private:
  void on(const RunStarted& fact);
  void on(const NodeJoined& fact);
  void on(const NodeLost& fact);
  void on(const TrialCreated& fact);
  void on(const RequestChanged& fact);
  void on(const AttemptPlaced& fact);
  void on(const Reported& fact);
  void on(const CheckpointAdded& fact);
  void on(const CheckpointRemoved& fact);
  void on(const StatusChanged& fact);
  void on(const Finding& fact);
  void on(const RunEnded& fact);
  void on(const SearchEnded& fact);
  void on(const Cloned& fact);
  static void on(const FormatOneLoan& fact);
  void on(const RanksTimed& fact);
  void on(const Reconfigured& fact);
  void on(const Allocated& fact);
  void on(const Instructed& fact) { instructions_.insert(fact.id); }
  void on(const GpuChanged& fact);
  void on(const SuspensionEnded& fact);

  Trial& known(TrialId id);
  Trial& known_running(TrialId id);
  void set_status(Trial& trial, TrialStatus status);
  void set_suspension(Trial& trial, std::shared_ptr<const Allocation> suspension);
  TrialSet* set_of(const Trial& trial);
  void keep_checkpoint(Trial& trial, Report& report, std::uint32_t index);
  void supersede(Trial& trial, std::uint64_t sequence);
  void find_repeats(Trial& trial);
  void drop_inherited_checkpoint(Trial& trial);
  void allocate(Trial& trial, std::optional<Allocation> allocation);

  std::uint64_t entry_count_ = 0;
  Settings settings_;
  Objective objective_;
  Objective score_attribute_;
  bool has_ranked_checkpoint_ = false;
  // It maps the hash of a config to the first trial that has it.
  std::unordered_map<std::size_t, TrialId> first_with_config_;
  std::vector<Parameter> parameters_;
  std::optional<std::uint64_t> planned_trials_;
  Cluster cluster_;
  std::deque<Trial> trials_;
  TrialSet pending_;
  TrialSet running_;
  TrialSet paused_;
  TrialSet promoted_;
  TrialSet suspended_;
  SetUpClock set_up_;
  std::vector<TrialId> borrowers_;
  std::array<std::size_t, 5> counts_{};
  std::vector<Finding> findings_;
  std::set<std::string> instructions_;
  std::vector<Allocated> resizes_;
  bool has_elastic_trials_ = false;
  // It maps a trial and one of its checkpoints to the trials that have inherited that.
  std::multimap<std::pair<TrialId, std::uint32_t>, TrialId> checkpoint_users_;
  double earlier_seconds_ = 0;
  double started_at_ = 0;
  double latest_time_ = 0;
  std::optional<RunEnded> ended_;
};

// The names are Ray's: PENDING, RUNNING, PAUSED, TERMINATED, ERROR.
std::string_view name_of(TrialStatus status);

std::string_view name_of(Outcome outcome);

// "ab12c_00003", for a trial that may not have been created yet.
std::string trial_id_text(const Settings& settings, TrialId trial);

}  // namespace stretto
