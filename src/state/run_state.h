#pragma once

#include <algorithm>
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

// What has become of an instruction.
struct Receipt {
  std::string refusal;
  // The one that it has added, once that exists.
  std::optional<TrialId> trial;
};

// A trial that the user has asked for, and that has yet to be created.
struct Addition {
  std::string id;
  // The run's, with the user's values fixed.
  Space space;
  // These two are set if it goes on from another trial.
  std::optional<Value> config;
  std::optional<Origin> origin;
};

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
  // Null for an instruction that has not been recorded.
  const Receipt* receipt_for(const std::string& id) const;
  // Oldest first.
  const std::deque<Addition>& additions() const { return additions_; }
  // Refuses values that the space cannot take, and a source without a checkpoint.
  Addition addition_for(const AddInstruction& added) const;
  bool holds_lent_gpu(const Trial& trial) const;
  // The request fits only once the run has some of its GPUs back.
  bool needs_lent_gpus(const Request& request) const;
  // What the report's `violation` is to be.
  double violation_of(const Trial& trial, const Report& report) const;
  // Null if the run has no such finding.
  const Finding* finding(std::string_view code, std::string_view subject) const;
  bool has_finding(std::string_view code, std::string_view subject) const {
    return finding(code, subject) != nullptr;
  }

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
  // Those that the user holds back. They are not among the pending, promoted or paused ones.
  const TrialSet& held() const { return held_; }
  // These get a free slot before any other, whenever they wait for one.
  const TrialSet& favoured() const { return favoured_; }
  // Oldest first.
  const std::vector<TrialId>& reruns() const { return reruns_; }
  // Running trials that wait for room for their workers, longest first.
  const std::vector<TrialId>& borrowers() const { return borrowers_; }
  // Those that have a process there.
  std::vector<TrialId> running_on(NodeId node) const { return placed_on(node, running_); }
  std::vector<TrialId> suspended_on(NodeId node) const { return placed_on(node, suspended_); }
  std::size_t count(TrialStatus status) const {
    return counts_.at(static_cast<std::size_t>(status));
  }

  std::size_t ended_count() const {
    return count(TrialStatus::terminated) + count(TrialStatus::failed);
  }
  // The displays show this as progress. It includes paused trials, which may never run again.
  std::size_t done_count() const { return ended_count() + paused_.size(); }
  // Whether a clone that has not ended needs the checkpoint.
  bool is_pinned(TrialId id, std::uint32_t checkpoint) const;

  // "ab12c_00003", and "train_ab12c_00003".
  std::string id_of(TrialId trial) const;
  std::string name_of(const Trial& trial) const;

  // Returns nothing if the run has no end. Reruns count only once they exist.
  std::optional<std::uint64_t> planned_trials() const {
    return search_limit_ ? std::optional(std::max(*search_limit_, trials_asked_for()))
                         : std::nullopt;
  }
  // The same with the reruns that are still to come.
  std::optional<std::uint64_t> total_trials() const;
  bool has_undrawn_trials() const {
    return !search_limit_ || trials_.size() < *search_limit_ || !additions_.empty();
  }
  // Those that exist, and the user's additions.
  std::uint64_t trials_asked_for() const { return trials_.size() + additions_.size(); }
  std::uint64_t added_count() const { return added_count_; }
  // How often a trial has run its course, and for how long those have run together.
  std::uint64_t completed_count() const { return completed_count_; }
  double completed_seconds() const { return completed_seconds_; }
  // Those that the budget still allows.
  std::uint64_t reruns_left() const;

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
  void on(const Instructed& fact);
  void on(const GpuChanged& fact);
  void on(const SuspensionEnded& fact);
  void on(const TrialDefined& fact);

  void take_settings(Settings settings);
  void take_added_trial(Trial& trial, const TrialCreated& fact);
  void count_addition();
  void set_order(Trial& trial, Order order);
  void review_gpus(NodeId node);
  bool is_lent(NodeId node, std::uint32_t gpu) const;
  void inherit(Trial& trial, TrialId source, std::uint32_t checkpoint);
  void note_constraints(Trial& trial, const Report& report) const;
  std::vector<TrialId> placed_on(NodeId node, const TrialSet& among) const;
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
  // The searcher is asked until the run has this many trials.
  std::optional<std::uint64_t> search_limit_;
  std::uint64_t planned_reruns_ = 0;
  std::vector<TrialId> reruns_;
  std::uint64_t completed_count_ = 0;
  double completed_seconds_ = 0;
  Cluster cluster_;
  std::deque<Trial> trials_;
  TrialSet pending_;
  TrialSet running_;
  TrialSet paused_;
  TrialSet promoted_;
  TrialSet suspended_;
  TrialSet held_;
  TrialSet favoured_;
  SetUpClock set_up_;
  std::vector<TrialId> borrowers_;
  std::array<std::size_t, 5> counts_{};
  std::vector<Finding> findings_;
  std::map<std::string, Receipt> receipts_;
  std::deque<Addition> additions_;
  std::uint64_t added_count_ = 0;
  std::set<std::pair<NodeId, std::uint32_t>> faulty_gpus_;
  std::vector<Allocated> resizes_;
  bool has_elastic_trials_ = false;
  // It maps a trial and one of its checkpoints to the trials that have inherited that.
  std::multimap<std::pair<TrialId, std::uint32_t>, TrialId> checkpoint_users_;
  double earlier_seconds_ = 0;
  double started_at_ = 0;
  double latest_time_ = 0;
  std::optional<RunEnded> ended_;
};

// "node3:0".
std::string gpu_address(const NodeSpec& node, const std::string& gpu);

// "ab12c_00003", for a trial that may not have been created yet.
std::string trial_id_text(const Settings& settings, TrialId trial);

}  // namespace stretto
