#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "journal/facts.h"

namespace stretto {

// A trial's best report by the run's objective.
struct BestReport {
  // 0 if it has none with a finite value.
  std::uint64_t sequence = 0;
  double value = 0;
};

struct KeptCheckpoint {
  std::uint32_t index = 0;
  // This is the position of the report that it belongs to.
  std::uint64_t sequence = 0;
  double total_seconds = 0;
  // That report's value of the metric that checkpoints are ranked by; NaN if it had none.
  double value = 0;
  // The same for the run's metric.
  double objective_value = 0;
  // Up to that report, for a trial that goes back to it.
  BestReport best_so_far;
  // The trial had asked for a checkpoint to resume from.
  bool would_be_loaded = false;
};

// How a trial has ended. An interrupted one was cut short by its run's end, or by a budget.
enum class Outcome : std::uint8_t { unfinished, completed, pruned, interrupted, failed };

// A decision to stop a trial, which outlives the attempt that it was given to.
struct StopOrder {
  std::uint64_t sequence = 0;
  StopReason reason = StopReason::none;
};

// What a trial ran with before it was cloned.
struct FormerConfig {
  std::uint64_t last_sequence = 0;
  Value config;
};

// What a trial holds of the cluster. That is apart from its status, and from where its processes
// were started.
struct Allocation {
  // What it holds at each of its places, or waits for if it has none.
  Resources each;
  Placement placement;
  bool is_loan = false;
  // These are set for a loan that has a place for each of a trainer's workers, on any nodes.
  std::uint32_t lent_ranks = 0;
  Spread spread = Spread::pack;

  Request request() const { return {each, lent_ranks, spread}; }
};

// What is known of a trial now. Its size does not depend on how often it has reported.
struct Trial {
  TrialId id{};
  TrialStatus status = TrialStatus::pending;
  StopReason stop_reason = StopReason::none;
  bool from_scratch = false;
  Order order = Order::none;
  // It had ended when the user told it to run on.
  bool is_to_reopen = false;
  // It is the user's, or a rerun, and none of the searcher's own.
  bool is_added = false;
  Value config;
  Request request;
  std::string custom_name;
  std::string directory;

  std::uint32_t attempts = 0;
  // When it last got a slot.
  double placed_at = 0;
  // For how long it has had slots before that.
  double earlier_seconds = 0;
  // Where the latest attempt's processes were started.
  Placement placement;
  // Set if that attempt has another size than the least that its request allows.
  std::shared_ptr<const Request> resized;
  // Null while it holds nothing and waits for no loan.
  std::shared_ptr<const Allocation> allocation;
  // While its processes are suspended, this is what they held and will need again.
  std::shared_ptr<const Allocation> suspension;
  // Summed over its attempts. Empty unless it has ranks or reads our datasets.
  std::vector<RankTime> rank_times;
  // Failures that count against max_failures.
  std::uint32_t failures = 0;
  // Failures of the infrastructure since the trial last saved its progress.
  std::uint32_t free_retries = 0;
  // Why the latest attempt failed, if it did. Behind a pointer, since few trials have one.
  std::shared_ptr<const Failure> failure;

  std::optional<Report> last;
  // The latest value of the target metric.
  std::optional<double> value;
  // Its first report's value of the target metric.
  std::optional<double> first_value;
  BestReport best;
  // The scheduler's latest, until the trial has come as far. Most schedulers make none.
  std::shared_ptr<const ValueForecast> forecast;
  // The first trial with this config, if there are several; it may be this one.
  std::optional<TrialId> repeat_of;
  std::optional<TrialId> rerun_of;
  // How many reruns that trial had before this one.
  std::uint32_t rerun_round = 0;
  // These three are as the trial has last defined itself, if it does that.
  TrialDefined::End own_end = TrialDefined::End::none;
  double own_violation = 0;
  std::shared_ptr<const Value> notes;
  // Its latest value for each of the run's constraints.
  std::vector<std::optional<double>> constrained;
  std::optional<StopOrder> stop_order;
  // Oldest first.
  std::vector<KeptCheckpoint> checkpoints;
  // Those of reports that the trial has since reported again. It never resumes from them.
  std::vector<std::uint32_t> superseded_checkpoints;
  std::uint32_t next_checkpoint = 0;

  // The trial that it was last cloned from.
  std::optional<TrialId> source;
  // The trial whose weights that lineage began with. A clone takes its seed, and so its data split.
  std::optional<TrialId> ancestor;
  // The source's checkpoint, until this one has its own. It takes the place of one at the last
  // report.
  std::optional<KeptCheckpoint> inherited;
  // Oldest first.
  std::vector<FormerConfig> former_configs;

  bool is_final() const {
    return status == TrialStatus::terminated || status == TrialStatus::failed;
  }
  AttemptId attempt() const { return {id, attempts}; }
  // That of rank 0, in the latest attempt.
  NodeId node() const { return placement.at(0).node; }
  // The request of the latest attempt's processes.
  const Request& granted() const { return resized ? *resized : request; }
  bool has_loan() const { return allocation && allocation->is_loan; }
  bool awaits_loan() const { return allocation && allocation->placement.empty(); }
  std::string path_in(const std::string& run_folder) const;
  std::uint64_t sequence() const { return last ? last->sequence : 0; }
  // Null if the next attempt starts from nothing.
  const KeptCheckpoint* resume_point() const {
    if (from_scratch) return nullptr;
    if (inherited) return &*inherited;
    return checkpoints.empty() ? nullptr : &checkpoints.back();
  }
  bool has_saved_last_report() const {
    return last && resume_point() != nullptr && resume_point()->sequence == last->sequence;
  }
  // The trial in whose folder the resume point lies.
  TrialId resumes_from() const { return inherited ? source.value_or(id) : id; }
  bool keeps(std::uint32_t checkpoint) const;
  // `objective` is the run's. Null if none was reported with a finite value of it.
  const KeptCheckpoint* best_checkpoint(const Objective& objective) const;
  // The config that a report was reported under.
  const Value& config_at(std::uint64_t sequence) const;
  // The config that goes with its results: a trial can end before it reports under a new one.
  const Value& shown_config() const {
    const bool will_report = status == TrialStatus::running || (inherited && !is_final());
    return last && !will_report ? config_at(last->sequence) : config;
  }
  bool completed() const { return is_full_course(stop_reason); }
  // The user has allowed for its failure, which is then no reason to end the run.
  bool was_caught() const { return own_end == TrialDefined::End::caught; }
  bool meets_constraints() const { return !last || last->violation == 0; }
  // Its best report is known to meet the constraints.
  bool has_best() const { return best.sequence > 0 && last && !std::isnan(last->violation); }
  Outcome outcome() const;
};

// The names are Ray's: PENDING, RUNNING, PAUSED, TERMINATED, ERROR.
std::string_view name_of(TrialStatus status);

std::string_view name_of(Outcome outcome);

}  // namespace stretto
