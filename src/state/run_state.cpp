#include "state/run_state.h"

#include <algorithm>
#include <cmath>

#include "core/codec.h"
#include "core/error.h"
#include "core/limits.h"

namespace stretto {
namespace {

using enum TrialStatus;

constexpr std::array<std::pair<TrialStatus, TrialStatus>, 14> kTransitions = {{
    {pending, running},
    {pending, terminated},  // The run was cut short.
    {pending, failed},      // Its request can never fit.
    {running, pending},     // Interrupted, or to be retried.
    {running, paused},
    {running, terminated},
    {running, failed},
    {paused, running},
    {paused, pending},  // It is promoted, and waits for room on its own node.
    {paused, terminated},
    {paused, failed},
    {terminated, pending},  // The run was extended.
    {terminated, paused},
    {failed, pending},  // A restore asked for it.
}};

void expect(bool valid, std::string_view what) {
  if (!valid) fail(ErrorKind::corrupt, "{}", what);
}

Request checked(Request request) {
  expect(request.ranks <= kMaxRanks && request.most_size() <= kMaxRanks + request.least_size() &&
             request.step > 0,
         "a request beyond the limits");
  expect(std::ranges::all_of(request.each.amounts, [](const Amount& it) { return it.units > 0; }),
         "a request for less than nothing");
  return request;
}

// An ended clone has lost its source's checkpoint. If it is reopened, it goes on from its own,
// which may not load under the source's config.
void undo_clone(Trial& trial) {
  trial.inherited.reset();
  if (trial.checkpoints.empty()) return;
  Value own = trial.config_at(trial.checkpoints.back().sequence);
  trial.former_configs.push_back({trial.sequence(), std::exchange(trial.config, std::move(own))});
}

bool is_well_formed(const Space& space) {
  return (space.kind != SpaceKind::dict || space.keys.size() == space.children.size()) &&
         std::ranges::all_of(space.children, is_well_formed);
}

// Returns the config without the number that a Repeater adds.
Value repeated_part(Value config) {
  if (Dict* items = config.as<Dict>())
    std::erase_if(*items, [](const Item& item) { return item.key == Value("__trial_index__"); });
  return config;
}

}  // namespace

std::string trial_id_text(const Settings& settings, TrialId trial) {
  return format("{}_{:05}", settings.id_prefix, index_of(trial));
}

std::string RunState::id_of(TrialId trial) const { return trial_id_text(settings_, trial); }

std::string RunState::name_of(const Trial& trial) const {
  if (!trial.custom_name.empty()) return trial.custom_name;
  return format("{}_{}", settings_.trainable, id_of(trial.id));
}

const Objective& RunState::checkpoint_objective() const {
  return score_attribute_.metric.empty() ? objective_ : score_attribute_;
}

std::vector<TrialId> RunState::placed_on(NodeId node, const TrialSet& among) const {
  std::vector<TrialId> placed;
  for (const TrialId id : among) {
    if (std::ranges::count(trial(id).placement, node, &RankPlacement::node) > 0)
      placed.push_back(id);
  }
  return placed;
}

const Finding* RunState::finding(std::string_view code, std::string_view subject) const {
  const auto found = std::ranges::find_if(
      findings_, [&](const Finding& it) { return it.code == code && it.subject == subject; });
  return found == findings_.end() ? nullptr : &*found;
}

void RunState::apply(const Entry& entry) {
  const bool starts = std::holds_alternative<RunStarted>(entry.fact);
  expect(starts || entry_count_ > 0, "a record before the run's settings");
  if (starts) {
    earlier_seconds_ = elapsed(latest_time_);
    started_at_ = entry.time;
  }
  latest_time_ = entry.time;
  std::visit([this](const auto& fact) { on(fact); }, entry.fact);
  ++entry_count_;
}

void RunState::take_settings(Settings settings) {
  expect(is_well_formed(settings.space) && is_well_formed(settings.mutations),
         "a malformed search space");
  settings_ = std::move(settings);
  objective_ = settings_.effective_objective();
  score_attribute_ = settings_.checkpoints.rank_by;
  if (objective_.complete() && score_attribute_.metric == objective_.metric)
    score_attribute_ = objective_;
  parameters_ = parameters_of(settings_.space);
  planned_reruns_ = settings_.planned_reruns();
  search_limit_ = settings_.planned_trials();
  if (search_limit_) *search_limit_ += added_count_ - planned_reruns_;
}

std::uint64_t RunState::reruns_left() const {
  const auto planned = planned_trials();
  if (!planned || !search_limit_) return 0;
  return planned_reruns_ - std::min(planned_reruns_, *planned - *search_limit_);
}

std::optional<std::uint64_t> RunState::total_trials() const {
  const auto planned = planned_trials();
  return planned ? std::optional(*planned + reruns_left()) : std::nullopt;
}

void RunState::on(const RunStarted& fact) {
  take_settings(fact.settings);
  ended_.reset();
  // Agents end with their driver.
  while (!suspended_.empty()) set_suspension(known(*suspended_.begin()), nullptr);
  for (std::uint32_t node = 0; node < cluster_.node_count(); ++node)
    cluster_.remove_node(NodeId{node});
}

void RunState::on(const NodeJoined& fact) {
  expect(fact.spec.resources.units(kGpu) ==
             static_cast<std::int64_t>(fact.spec.gpu_names.size()) * kWhole,
         "a node whose GPUs and their names do not match");
  review_gpus(cluster_.add_node(fact.spec));
}

void RunState::on(const NodeLost& fact) {
  expect(index_of(fact.node) < cluster_.node_count(), "the loss of an unknown node");
  cluster_.remove_node(fact.node);
}

void RunState::on(const GpuChanged& fact) {
  expect(index_of(fact.node) < cluster_.node_count() &&
             fact.gpu < cluster_.spec(fact.node).gpu_names.size(),
         "a change to an unknown GPU");
  faulty_gpus_.erase({fact.node, fact.gpu});
  if (!fact.usable) faulty_gpus_.emplace(fact.node, fact.gpu);
  review_gpus(fact.node);
}

void RunState::on(const TrialCreated& fact) {
  expect(index_of(fact.trial) == trials_.size(), "a trial out of order");
  // Checkpoints are deleted in this folder, so it must not lead elsewhere.
  expect(!fact.directory.empty() && fact.directory.find('/') == std::string::npos &&
             (fact.directory != "." || settings_.training) && fact.directory != "..",
         "a trial whose folder lies outside the run");
  Trial& trial = trials_.emplace_back();
  trial.id = fact.trial;
  trial.config = fact.config;
  trial.request = checked(fact.request);
  trial.custom_name = fact.name;
  trial.directory = fact.directory;
  pending_.insert(trial.id);
  ++counts_.at(static_cast<std::size_t>(trial.status));
  // Where nothing is searched, there is no other config to rank a mean against.
  if (!parameters_.empty() && !settings_.defined_by_trials) find_repeats(trial);
  if (fact.is_added) take_added_trial(trial, fact);
}

void RunState::find_repeats(Trial& trial) {
  const bool is_numbered = trial.config.find("__trial_index__") != nullptr;
  std::string encoded;
  Encoder(encoded).put(is_numbered ? repeated_part(trial.config) : trial.config);
  const auto [first, is_new] =
      first_with_config_.try_emplace(std::hash<std::string>{}(encoded), trial.id);
  if (is_numbered || !is_new) trial.repeat_of = known(first->second).repeat_of = first->second;
}

void RunState::on(const RequestChanged& fact) {
  Trial& trial = known(fact.trial);
  expect(trial.status != TrialStatus::running, "a new request for a trial that is running");
  trial.request = checked(fact.request);
}

void RunState::on(const AttemptPlaced& fact) {
  Trial& trial = known(fact.trial);
  expect(fact.wakes == (trial.suspension != nullptr), "a start that ignores a suspension");
  set_status(trial, TrialStatus::running);
  trial.placed_at = elapsed(latest_time_);
  if (trial.is_added && trial.order == Order::none) favoured_.erase(trial.id);
  if (fact.wakes) {
    allocate(trial, *trial.suspension);
    return set_suspension(trial, nullptr);
  }
  expect(fact.placement.size() == trial.request.processes(), "a trial that is placed in part");
  allocate(trial, Allocation{trial.request.each, fact.placement});
  trial.placement = fact.placement;
  trial.resized.reset();
  has_elastic_trials_ = has_elastic_trials_ || trial.request.is_elastic();
  trial.failure.reset();
  trial.own_end = TrialDefined::End::none;
  ++trial.attempts;
}

void RunState::on(const Reported& fact) {
  Trial& trial = known_running(fact.trial);
  const Report& report = fact.report;
  expect(report.sequence >= 1 && report.sequence <= trial.sequence() + 1,
         "a gap in a trial's results");
  expect(report.node == trial.node(), "a result from a node that does not run the trial");
  expect(report.metrics.as<Dict>() != nullptr, "a result that is not a dict");
  if (report.sequence <= trial.sequence()) supersede(trial, report.sequence);
  trial.from_scratch = false;
  if (!settings_.constraints.empty()) note_constraints(trial, report);
  trial.last = report;
  set_up_.on_report(trial.id, report);
  if (report.forecast) trial.forecast = std::make_shared<ValueForecast>(*report.forecast);
  if (trial.forecast && report.sequence >= trial.forecast->sequence) trial.forecast.reset();
  const auto value = report.number(objective_.metric);
  if (report.sequence == 1) trial.first_value = value;
  if (value) trial.value = value;
  // Such an objective is worth what it returns. Its earlier values only serve for pruning.
  if (value && settings_.defined_by_trials) trial.best = {};
  if (value && std::isfinite(*value) && objective_.complete() && !(report.violation > 0) &&
      (trial.best.sequence == 0 || objective_.score(*value) > objective_.score(trial.best.value)))
    trial.best = {report.sequence, *value};
  if (report.verdict == Verdict::stop) trial.stop_order = {report.sequence, report.stop_reason};
  if (report.checkpoint) keep_checkpoint(trial, *trial.last, *report.checkpoint);
}

double RunState::violation_of(const Trial& trial, const Report& report) const {
  double sum = trial.own_violation;
  bool all_known = true;
  for (std::size_t at = 0; at < settings_.constraints.size(); ++at) {
    const Constraint& constraint = settings_.constraints[at];
    auto value = report.number(constraint.metric);
    if (!value && at < trial.constrained.size()) value = trial.constrained[at];
    if (value) sum += constraint.violation(*value);
    all_known = all_known && value;
  }
  return all_known || sum > 0 ? sum : NAN;
}

void RunState::note_constraints(Trial& trial, const Report& report) const {
  trial.constrained.resize(settings_.constraints.size());
  for (std::size_t at = 0; at < trial.constrained.size(); ++at) {
    if (const auto value = report.number(settings_.constraints[at].metric))
      trial.constrained[at] = value;
  }
  // A value that comes late, such as the model's size, holds for the reports before it too.
  if (!(report.violation > 0) || !trial.last || !std::isnan(trial.last->violation)) return;
  trial.best = {};
  for (KeptCheckpoint& kept : trial.checkpoints) {
    kept.value = kept.objective_value = NAN;
    kept.best_so_far = {};
  }
}

void RunState::supersede(Trial& trial, std::uint64_t sequence) {
  std::erase_if(trial.checkpoints, [&](const KeptCheckpoint& kept) {
    if (kept.sequence >= sequence) trial.superseded_checkpoints.push_back(kept.index);
    return kept.sequence >= sequence;
  });
  trial.value.reset();
  if (trial.inherited && trial.inherited->sequence >= sequence) drop_inherited_checkpoint(trial);
  if (trial.best.sequence >= sequence) {
    trial.best = trial.checkpoints.empty() ? BestReport{} : trial.checkpoints.back().best_so_far;
    if (trial.inherited) trial.best = trial.inherited->best_so_far;
  }
  for (FormerConfig& former : trial.former_configs) {
    former.last_sequence = std::min(former.last_sequence, sequence - 1);
  }
}

void RunState::on(const CheckpointAdded& fact) {
  Trial& trial = known_running(fact.trial);
  if (!trial.last) fail(ErrorKind::corrupt, "a checkpoint that has no result");
  keep_checkpoint(trial, *trial.last, fact.index);
}

void RunState::keep_checkpoint(Trial& trial, Report& report, std::uint32_t index) {
  expect(index == trial.next_checkpoint++, "a checkpoint out of order");
  report.checkpoint = index;
  const auto value = report.number(checkpoint_objective().metric);
  has_ranked_checkpoint_ = has_ranked_checkpoint_ || value.has_value();
  trial.checkpoints.push_back({index, report.sequence, report.total_seconds, value.value_or(NAN),
                               report.number(objective_.metric).value_or(NAN), trial.best,
                               report.can_pause});
  if (report.violation > 0)
    trial.checkpoints.back().value = trial.checkpoints.back().objective_value = NAN;
  trial.free_retries = 0;
  drop_inherited_checkpoint(trial);
}

void RunState::on(const CheckpointRemoved& fact) {
  const auto removed =
      std::erase_if(known(fact.trial).checkpoints,
                    [&](const KeptCheckpoint& kept) { return kept.index == fact.index; });
  expect(removed == 1, "the removal of an unknown checkpoint");
  const auto [first, last] = checkpoint_users_.equal_range({fact.trial, fact.index});
  for (auto user = first; user != last; ++user) undo_clone(known(user->second));
  checkpoint_users_.erase(first, last);
}

void RunState::on(const Cloned& fact) {
  Trial& trial = known(fact.trial);
  if (trial.status != TrialStatus::paused || !trial.last)
    fail(ErrorKind::corrupt, "a clone of a trial that is not paused");
  inherit(trial, fact.source, fact.checkpoint);
  trial.former_configs.push_back({trial.sequence(), std::exchange(trial.config, fact.config)});
}

void RunState::inherit(Trial& trial, TrialId source, std::uint32_t checkpoint) {
  expect(known(source).keeps(checkpoint), "a clone of an unknown checkpoint");
  drop_inherited_checkpoint(trial);
  trial.source = source;
  trial.ancestor = known(source).ancestor.value_or(source);
  const double seconds = trial.last ? trial.last->total_seconds : 0;
  trial.inherited = {checkpoint, trial.sequence(), seconds, NAN, NAN, trial.best};
  checkpoint_users_.emplace(std::pair(source, checkpoint), trial.id);
}

void RunState::on(const FormatOneLoan& /*fact*/) { expect(false, "a loan that was not upgraded"); }

void RunState::on(const Allocated& fact) {
  Trial& trial = known_running(fact.trial);
  const bool is_loan = fact.cause == Allocated::Cause::loan;
  expect((is_loan && fact.placement.empty()) || fact.placement.size() == fact.request.processes(),
         "a trial that is placed in part");
  allocate(trial, Allocation{checked(fact.request).each, fact.placement, is_loan,
                             is_loan ? fact.request.ranks : 0, fact.request.spread});
  if (is_loan) return;
  trial.resized = std::make_shared<Request>(fact.request);
  trial.placement = fact.placement;
  if (fact.former) resizes_.push_back(fact);
}

// This is the only place where the cluster's resources change hands.
void RunState::allocate(Trial& trial, std::optional<Allocation> allocation) {
  if (trial.awaits_loan()) std::erase(borrowers_, trial.id);
  if (const auto held = std::exchange(trial.allocation, nullptr))
    cluster_.release(held->each, held->placement);
  if (!allocation) return;
  expect(cluster_.acquire(allocation->each, allocation->placement),
         "a trial placed where there is no room");
  trial.allocation = std::make_shared<Allocation>(*std::move(allocation));
  if (trial.awaits_loan()) borrowers_.push_back(trial.id);
}

void RunState::on(const RanksTimed& fact) {
  std::vector<RankTime>& totals = known(fact.trial).rank_times;
  totals.resize(std::max(totals.size(), fact.ranks.size()));
  for (std::size_t rank = 0; rank < fact.ranks.size(); ++rank) {
    totals[rank].seconds += fact.ranks[rank].seconds;
    totals[rank].waited_for_data += fact.ranks[rank].waited_for_data;
    totals[rank].rows += fact.ranks[rank].rows;
  }
}

void RunState::on(const Reconfigured& fact) {
  Trial& trial = known(fact.trial);
  expect(trial.status != TrialStatus::running, "a new config for a trial that is running");
  trial.former_configs.push_back({trial.sequence(), std::exchange(trial.config, fact.config)});
}

void RunState::drop_inherited_checkpoint(Trial& trial) {
  if (!trial.inherited) return;
  auto user = checkpoint_users_.lower_bound({trial.resumes_from(), trial.inherited->index});
  while (user->second != trial.id) ++user;
  checkpoint_users_.erase(user);
  trial.inherited.reset();
}

bool RunState::is_pinned(TrialId id, std::uint32_t checkpoint) const {
  const auto [first, last] = checkpoint_users_.equal_range({id, checkpoint});
  const auto will_need_it = [&](const Addition& it) {
    return it.origin && it.origin->source == id && it.origin->checkpoint == checkpoint;
  };
  return std::ranges::any_of(additions_, will_need_it) ||
         std::any_of(first, last, [&](const auto& user) { return !trial(user.second).is_final(); });
}

void RunState::on(const StatusChanged& fact) {
  Trial& trial = known(fact.trial);
  expect(fact.status != TrialStatus::running, "a trial that runs nowhere");
  expect(fact.status != TrialStatus::failed || fact.failure, "a failure without a cause");
  const bool reopened = trial.is_final();
  if (trial.status == TrialStatus::running)
    trial.earlier_seconds += elapsed(latest_time_) - trial.placed_at;
  if (is_full_course(fact.reason)) {
    ++completed_count_;
    completed_seconds_ += trial.earlier_seconds;
  }
  const auto held = trial.suspension ? trial.suspension : trial.allocation;
  set_status(trial, fact.status);
  expect(!fact.suspended || (held && !held->placement.empty() && !trial.is_final()),
         "the suspension of a trial that has no process");
  set_suspension(trial, fact.suspended ? held : nullptr);
  allocate(trial, std::nullopt);
  trial.stop_reason = fact.reason;
  trial.is_to_reopen = false;
  if (trial.is_final()) {
    favoured_.erase(trial.id);
  } else if (trial.order == Order::run_on) {
    favoured_.insert(trial.id);
  }
  trial.from_scratch = trial.from_scratch || fact.from_scratch;
  if (reopened) {
    trial.stop_order.reset();
    trial.failures = trial.free_retries = 0;
  }
  trial.failure = fact.failure ? std::make_shared<Failure>(*fact.failure) : nullptr;
  if (fact.failure) ++(fact.failure->infrastructure ? trial.free_retries : trial.failures);
}

void RunState::on(const SuspensionEnded& fact) {
  Trial& trial = known(fact.trial);
  expect(trial.suspension != nullptr, "the end of a suspension that never began");
  set_suspension(trial, nullptr);
}

void RunState::on(const TrialDefined& fact) {
  Trial& trial = known(fact.trial);
  expect(fact.config.as<Dict>() != nullptr, "a config that is not a dict");
  trial.config = fact.config;
  trial.own_end = fact.end;
  trial.own_violation = fact.violation;
  trial.notes = std::make_shared<Value>(fact.notes);
  if (fact.violation > 0) trial.best = {};
  if (fact.domains.empty()) return;
  settings_ = settings_after(fact, settings_).value_or(settings_);
  expect(is_well_formed(settings_.space), "a malformed search space");
  parameters_ = parameters_of(settings_.space);
}

void RunState::set_suspension(Trial& trial, std::shared_ptr<const Allocation> suspension) {
  if (suspension == trial.suspension) return;
  if (auto* before = set_of(trial)) before->erase(trial.id);
  suspended_.erase(trial.id);
  trial.suspension = std::move(suspension);
  if (trial.suspension) suspended_.insert(trial.id);
  if (auto* after = set_of(trial)) after->insert(trial.id);
}

void RunState::on(const Finding& fact) {
  for (const TrialId trial : fact.trials) known(trial);
  const auto earlier = std::ranges::find_if(findings_, [&](const Finding& finding) {
    return finding.code == fact.code && finding.subject == fact.subject;
  });
  if (earlier == findings_.end()) {
    findings_.push_back(fact);
  } else {
    earlier->trials.insert(earlier->trials.end(), fact.trials.begin(), fact.trials.end());
  }
}

void RunState::on(const RunEnded& fact) { ended_ = fact; }

void RunState::on(const SearchEnded& /*fact*/) {
  search_limit_ = std::min(search_limit_.value_or(UINT64_MAX), trials_asked_for());
}

Trial& RunState::known(TrialId id) {
  expect(index_of(id) < trials_.size(), "a record of an unknown trial");
  return trials_[index_of(id)];
}

Trial& RunState::known_running(TrialId id) {
  Trial& trial = known(id);
  expect(trial.status == TrialStatus::running, "a result of a trial that is not running");
  return trial;
}

TrialSet* RunState::set_of(const Trial& trial) {
  if (trial.order == Order::hold && trial.status != TrialStatus::running && !trial.is_final())
    return &held_;
  switch (trial.status) {
    case TrialStatus::pending: return trial.suspension ? &promoted_ : &pending_;
    case TrialStatus::running: return &running_;
    case TrialStatus::paused: return &paused_;
    default: return nullptr;
  }
}

void RunState::set_status(Trial& trial, TrialStatus status) {
  if (std::ranges::find(kTransitions, std::pair(trial.status, status)) == kTransitions.end()) {
    fail(ErrorKind::corrupt, "a change of trial {} from {} to {}, in attempt {} after result {}",
         id_of(trial.id), stretto::name_of(trial.status), stretto::name_of(status), trial.attempts,
         trial.sequence());
  }
  if (auto* before = set_of(trial)) before->erase(trial.id);
  --counts_.at(static_cast<std::size_t>(trial.status));
  ++counts_.at(static_cast<std::size_t>(status));
  trial.status = status;
  if (auto* after = set_of(trial)) after->insert(trial.id);
}

}  // namespace stretto
