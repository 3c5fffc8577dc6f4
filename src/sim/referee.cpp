#include "sim/referee.h"

#include <utility>

#include "core/error.h"
#include "engine/engine.h"
#include "space/encoding.h"

namespace stretto::sim {
namespace {

using enum TrialStatus;

// The engine lets at least this many waiting trials be passed by one that fits.
constexpr std::size_t kQueueDepth = 16;

void expect(bool holds, std::string_view otherwise) {
  if (!holds) fail(ErrorKind::internal, "{}.", otherwise);
}

void expect(bool holds, TrialId trial, std::string_view otherwise) {
  if (!holds) fail(ErrorKind::internal, "Trial {} {}.", index_of(trial), otherwise);
}

bool is_final(TrialStatus status) { return status == terminated || status == failed; }

}  // namespace

void Referee::on_written(const Entry& entry) {
  std::visit([this](const auto& fact) { on(fact); }, entry.fact);
  entries_.push_back(entry);
  restored_->replay(entry);
}

void Referee::on(const RunStarted& fact) {
  settings_ = fact.settings;
  search_ended_ = false;
  for (Account& trial : accounts_) trial.suspension.clear();
  restored_ = std::make_unique<Policies>(settings_);
  for (const Entry& entry : entries_) restored_->replay(entry);
}

void Referee::on(const NodeJoined& fact) {
  const auto id = static_cast<NodeId>(nodes_.size());
  nodes_.push_back(fact.spec);
  promised_.add(id, fact.spec);
  held_.add(id, fact.spec);
  lend_gpus();
}

void Referee::lend_gpus() {
  for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
    std::vector<std::string> names = nodes_[node].gpu_names;
    std::erase_if(names, [&](const std::string& name) {
      return std::ranges::count(settings_.lent_gpus, nodes_[node].hostname + ":" + name) == 0;
    });
    promised_.lend_gpus(NodeId{node}, std::move(names));
  }
}

void Referee::on(const NodeLost& fact) { promised_.remove(fact.node); }

void Referee::on(const TrialCreated& fact) {
  const bool is_within_budget =
      accounts_.size() - additions_made_ < settings_.planned_trials().value_or(UINT64_MAX);
  if (fact.rerun_of) {
    expect(is_within_budget && fact.config == account(*fact.rerun_of).config, fact.trial,
           "is a rerun beyond the budget, or of another config");
    ++reruns_;
  } else if (fact.is_added) {
    expect(++additions_made_ <= additions_asked_for_, fact.trial, "was added by nobody");
  } else {
    expect(has_undrawn_trials() && is_within_budget, fact.trial, "is more than the run asked for");
    expect(
        contains(settings_.space, SpaceKind::grid) || Encoding(settings_.space).holds(fact.config),
        fact.trial, "is drawn from a space that the run no longer has");
  }
  accounts_.push_back({.order = fact.rerun_of ? Order::run_on : Order::none,
                       .config = fact.config,
                       .request = fact.request,
                       .waits_since = placements_});
  if (!fact.origin) return;
  expect(account(fact.origin->source).listed.contains(fact.origin->checkpoint), fact.trial,
         "starts from a checkpoint that is gone");
  accounts_.back().inherited = checkpoint_path(fact.origin->source, fact.origin->checkpoint);
}

void Referee::on(const RequestChanged& fact) { account(fact.trial).request = fact.request; }

void Referee::on(const AttemptPlaced& fact) {
  expect_no_idling();
  Account& trial = account(fact.trial);
  expect(trial.status == pending || trial.status == paused, fact.trial, "starts out of turn");
  expect(trial.order != Order::stop && trial.order != Order::hold, fact.trial,
         "starts against the user's order");
  occupy(fact.trial, trial.request, fact.placement);
  ++placements_;
  trial.status = running;
  expect(std::cmp_less_equal(count(running), settings_.max_concurrent.value_or(INT64_MAX)),
         fact.trial, "passes max_concurrent_trials");
  expect(fact.wakes == !std::exchange(trial.suspension, {}).empty(), fact.trial,
         "starts again while it is suspended, or wakes while it is not");
  if (fact.wakes) return;
  ++trial.attempts;
  trial.pid = 0;
  trial.reports = 0;
  trial.told_to_go = false;
}

void Referee::on(const SuspensionEnded& fact) {
  expect(!has_process(fact.trial), fact.trial, "is said to have lost processes that it has");
  account(fact.trial).suspension.clear();
}

bool Referee::has_process(TrialId trial) const {
  const auto next = processes_.lower_bound({{trial, 0}, 0});
  return next != processes_.end() && next->first.first.trial == trial;
}

void Referee::on(const Allocated& fact) {
  const Account& trial = account(fact.trial);
  const Request& range = trial.request;
  expect(trial.status == running && trial.pid == 0, fact.trial,
         "is resized while its processes run");
  expect(covers(fact.request.total(), range.total()) &&
             covers(range.at(range.most_size()).total(), fact.request.total()),
         fact.trial, "is resized beyond its range");
  occupy(fact.trial, fact.request, fact.placement);
}

void Referee::occupy(TrialId id, const Request& request, const Placement& placement) {
  Account& trial = account(id);
  expect(placement.size() == request.processes(), id, "is placed in part");
  for (const Holding& holding : std::exchange(trial.holdings, {})) promised_.give_back(holding);
  for (const RankPlacement& place : placement) {
    Holding& holding = trial.holdings.emplace_back(Holding{place.node, request.each});
    for (const std::uint32_t gpu : place.gpus)
      holding.gpu_names.push_back(nodes_.at(index_of(place.node)).gpu_names.at(gpu));
    expect(promised_.take(holding), id, "is placed where there is no room");
    expect(!promised_.is_on_lent_gpu(holding), id, "is placed on a GPU that is lent");
  }
}

void Referee::on(const Reported& fact) {
  Account& trial = account(fact.trial);
  const Report& report = fact.report;
  expect(trial.status == running && report.pid == trial.pid, fact.trial,
         "has a stale attempt's report");
  expect(report.steps_since_restore == ++trial.reports, fact.trial,
         "has a report twice, or lacks one");
  expect(!trial.told_to_go, fact.trial, "has a report after it was told to stop or pause");
  expect(report.verdict != Verdict::pause || report.can_wait(), fact.trial,
         "is paused where it cannot be");
  expect(report.sequence <= trial.history.size() + 1, fact.trial, "has a gap in its history");
  const bool is_cut_short = report.stop_reason == StopReason::scheduler ||
                            (report.verdict == Verdict::pause && !report.requeues);
  expect(trial.order != Order::run_on || !is_cut_short, fact.trial,
         "is held up by the scheduler against the user's order");
  expect(trial.order != Order::hold || !report.can_wait() || report.verdict != Verdict::proceed,
         fact.trial, "goes on although the user has paused it");
  trial.was_to_suspend = report.verdict == Verdict::pause && report.can_suspend;
  trial.told_to_go = report.verdict != Verdict::proceed && !trial.was_to_suspend;
  // An added trial's first report follows on from its source's checkpoint.
  if (report.sequence == 1 && trial.saved > 0) trial.inherited.clear();
  trial.history.resize(report.sequence - 1);
  trial.history.push_back({report.pid});
  std::erase_if(trial.listed, [&](const auto& listed) {
    return listed.second >= report.sequence &&
           listed_paths_.erase(checkpoint_path(fact.trial, listed.first));
  });
  if (report.sequence <= trial.saved) trial.saved = 0;
  if (report.checkpoint) list_checkpoint(fact.trial, *report.checkpoint);
}

void Referee::on(const CheckpointAdded& fact) { list_checkpoint(fact.trial, fact.index); }

void Referee::list_checkpoint(TrialId id, std::uint32_t index) {
  Account& trial = account(id);
  const auto found = disk_.checkpoints.find(checkpoint_path(id, index));
  expect(found != disk_.checkpoints.end(), id, "lists a checkpoint that does not exist");
  expect(found->second.pid == trial.pid && found->second.sequence == trial.history.size(), id,
         "lists a checkpoint with another report than its own");
  trial.history.back().checkpointed = true;
  trial.inherited.clear();
  trial.saved = trial.listed[index] = trial.history.size();
  trial.saved_under[index] = trial.config;
  listed_paths_.insert(found->first);
}

void Referee::on(const CheckpointRemoved& fact) {
  Account& trial = account(fact.trial);
  expect(trial.listed.erase(fact.index) == 1, fact.trial,
         "loses a checkpoint that it did not have");
  const std::string path = checkpoint_path(fact.trial, fact.index);
  listed_paths_.erase(path);
  for (Account& user : accounts_) {
    if (user.inherited != path) continue;
    expect(is_final(user.status), fact.trial, "loses a checkpoint that a clone needs");
    user.inherited.clear();
    user.saved = user.listed.empty() ? 0 : user.listed.rbegin()->second;
    if (!user.listed.empty()) user.config = user.saved_under.at(user.listed.rbegin()->first);
  }
  const CheckpointPolicy& policy = settings_.checkpoints;
  expect(policy.keep_per_trial || policy.keep_per_run, fact.trial, "is pruned without a limit");
  // A clone's progress lies in the checkpoint that it inherited.
  if (!trial.inherited.empty()) return;
  // The user has agreed to lose an ended trial's progress, and so has one who starts it over.
  if (is_final(trial.status) || (trial.status == running && trial.reports == 0)) {
    trial.saved = std::min(trial.saved, trial.listed.empty() ? 0 : trial.listed.rbegin()->second);
  }
}

void Referee::on(const StatusChanged& fact) {
  Account& trial = account(fact.trial);
  expect(fact.suspended || trial.suspension.empty(), fact.trial, "moves on while it is suspended");
  if (fact.suspended && trial.suspension.empty()) trial.suspension = trial.holdings;
  for (const Holding& holding : std::exchange(trial.holdings, {})) promised_.give_back(holding);
  expect(std::ranges::all_of(trial.suspension, [](const auto& it) { return it.gpu_names.empty(); }),
         fact.trial, "is suspended with a GPU");
  if (!fact.suspended || fact.status == paused) trial.waits_since = placements_;
  trial.size_failed = trial.size_failed || fact.size_failed;
  if (is_final(trial.status)) trial.failures = 0;
  if (fact.from_scratch) trial.saved = 0;
  if (fact.failure && !fact.failure->infrastructure) ++trial.failures;
  trial.status = fact.status;
  expect(fact.status != pending || settings_.max_failures < 0 ||
             trial.failures <= settings_.max_failures,
         fact.trial, "is retried more often than max_failures allows");
  expect(fact.status != paused || trial.was_to_suspend ||
             (trial.saved > 0 && trial.saved == trial.history.size()),
         fact.trial, "is paused without a process, or a checkpoint of its last report");
}

void Referee::on(const Finding& fact) {
  // One without evidence only adds trials to an earlier one.
  expect(findings_.emplace(fact.code, fact.subject).second != fact.evidence.empty(),
         "A finding is recorded twice, or trials are added to none");
}

void Referee::on(const RunEnded& fact) {
  expect(count(running) == 0 && processes_.empty(), "The run ends while a trial is running");
  if (fact.ending != Ending::completed) return;
  expect_no_idling();
  expect(!has_undrawn_trials() && count(terminated) + count(failed) == accounts_.size(),
         "The run completes with work left");
  check_checkpoint_limits();
}

void Referee::on(const SearchEnded& /*fact*/) { search_ended_ = true; }

void Referee::on(const Instructed& fact) {
  expect(instructions_.insert(fact.id).second, "An instruction is recorded twice");
  if (const auto* given = fact.accepted<TrialInstruction>()) {
    for (const TrialId id : given->trials) account(id).order = given->order;
  } else if (const auto* change = fact.accepted<SetInstruction>()) {
    settings_ = changed_by(*change, settings_);
    search_ended_ = false;
    lend_gpus();
  } else if (fact.accepted<AddInstruction>() != nullptr) {
    ++additions_asked_for_;
  }
}

void Referee::on(const Cloned& fact) {
  Account& trial = account(fact.trial);
  const Account& source = account(fact.source);
  expect(trial.status == paused && trial.suspension.empty() && fact.trial != fact.source,
         fact.trial, "is cloned out of turn");
  expect(source.listed.contains(fact.checkpoint) && source.inherited.empty(), fact.trial,
         "is cloned from a checkpoint that does not go with its source's config");
  trial.config = fact.config;
  trial.saved = trial.history.size();
  trial.inherited = checkpoint_path(fact.source, fact.checkpoint);
}

void Referee::check_checkpoint_limits() const {
  const CheckpointPolicy& policy = settings_.checkpoints;
  // The run's best checkpoint stays on top of either limit.
  expect(std::ssize(listed_paths_) - 1 - reruns_ <= policy.keep_per_run.value_or(INT64_MAX),
         "The run keeps more checkpoints than its limit");
  for (const Account& trial : accounts_) {
    // The newest stays on top of the best.
    expect(std::ssize(trial.listed) - 2 <= policy.keep_per_trial.value_or(INT64_MAX),
           "A trial keeps more checkpoints than its limit");
  }
}

void Referee::on_delete(const std::string& path) const {
  if (listed_paths_.contains(path))
    fail(ErrorKind::internal, "{} is listed, and is deleted.", path);
}

void Referee::on_driver_gone() {
  promised_.clear();
  held_.clear();
  processes_.clear();
  frozen_.clear();
  idling_.reset();
}

void Referee::on_launch(NodeId node, const Launch& launch, std::int32_t pid) {
  const TrialId id = launch.attempt.trial;
  expect(index_of(id) < accounts_.size() && account(id).attempts == launch.attempt.number, id,
         "is launched before the journal says so");
  Account& trial = account(id);
  const AttemptId oldest = processes_.lower_bound({{id, 0}, 0}) == processes_.end()
                               ? launch.attempt
                               : processes_.lower_bound({{id, 0}, 0})->first.first;
  expect(oldest.trial != id || oldest == launch.attempt, id, "runs twice at once");
  const Holding& holding =
      processes_[{launch.attempt, launch.rank.index}] = {node, launch.request, launch.gpu_names};
  expect(held_.take(holding), id, "is launched on what another still holds");
  expect(launch.config == trial.config, id, "is launched with another config than the journal's");
  expect(launch.resume.sequence >= trial.saved, id, "runs a checkpointed step again");
  if (launch.rank.index == 0) trial.pid = pid;
}

void Referee::on_load(const Launch& launch) const {
  const TrialId id = launch.attempt.trial;
  const auto found = disk_.checkpoints.find(launch.resume.checkpoint_path);
  expect(found != disk_.checkpoints.end(), id, "resumes from a checkpoint that is gone");
  if (const std::string& inherited = account(id).inherited; !inherited.empty()) {
    expect(found->first == inherited && launch.resume.sequence == account(id).saved, id,
           "does not resume from its source");
    return;
  }
  const Snapshot& snapshot = found->second;
  const std::vector<Result>& history = account(id).history;
  expect(snapshot.sequence == launch.resume.sequence && snapshot.sequence <= history.size() &&
             history[snapshot.sequence - 1].pid == snapshot.pid,
         id, "resumes from a checkpoint that is not of its history");
}

void Referee::on_acknowledged(AttemptId attempt, std::uint64_t sequence,
                              bool with_checkpoint) const {
  const Account& trial = account(attempt.trial);
  expect(trial.history.size() == sequence && trial.history.back().pid == trial.pid &&
             trial.history.back().checkpointed == with_checkpoint,
         attempt.trial, "has a result acknowledged that the journal does not hold");
}

void Referee::on_frozen(ProcessId process) {
  frozen_.insert(process);
  held_.give_back(processes_.at(process));
}

void Referee::on_thawed(ProcessId process) {
  frozen_.erase(process);
  expect(held_.take(processes_.at(process)), process.first.trial,
         "wakes on what another still holds");
}

void Referee::on_exit(ProcessId process) {
  const auto gone = processes_.extract(process);
  if (frozen_.erase(process) == 0 && gone) held_.give_back(gone.mapped());
}

void Referee::compare(const RunState& run) const {
  expect(run.entry_count() == entries_.size(), "The engine has not all that was written");
  for (const Trial& known : run.trials()) {
    const Account& trial = account(known.id);
    expect(known.status == trial.status && known.attempts == trial.attempts &&
               known.config == trial.config && known.sequence() == trial.history.size() &&
               (!known.last || known.last->pid == trial.history.back().pid) &&
               known.checkpoints.size() == trial.listed.size(),
           known.id, "is not to the engine what the journal says");
  }
}

std::size_t Referee::count(TrialStatus status) const {
  return static_cast<std::size_t>(std::ranges::count(accounts_, status, &Account::status));
}

bool Referee::has_undrawn_trials() const {
  const auto planned = settings_.planned_trials();
  return additions_made_ < additions_asked_for_ ||
         (!search_ended_ && accounts_.size() - additions_made_ + settings_.planned_reruns() <
                                planned.value_or(UINT64_MAX));
}

bool Referee::room_may_be_kept() const {
  return std::ranges::any_of(accounts_, [&](const Account& trial) {
    if (trial.status == pending && !trial.suspension.empty() && count(running) > 0 &&
        placements_ >= trial.waits_since + kLeastOvertakes)
      return true;
    return (trial.status == pending || trial.status == paused) &&
           (trial.size_failed || (count(running) > 0 && !promised_.has_room(trial.request) &&
                                  placements_ >= trial.waits_since + kLeastOvertakes));
  });
}

bool Referee::could_wake(const Account& trial) const {
  Occupancy after = promised_;
  return std::ranges::all_of(trial.suspension, [&](const Holding& it) { return after.take(it); });
}

void Referee::on_idle(bool awaits_searcher) {
  // The front end's scheduler is offered a slot only once the new trial is there to be chosen.
  if (awaits_searcher && settings_.scheduler.name == kFrontendAlgorithm) return;
  if (!idling_) idling_ = work_that_could_start(!awaits_searcher);
}

std::optional<std::string> Referee::work_that_could_start(bool may_draw) const {
  if (promised_.empty() ||
      std::cmp_greater_equal(count(running), settings_.max_concurrent.value_or(INT64_MAX))) {
    return std::nullopt;
  }
  if (room_may_be_kept()) return std::nullopt;
  std::size_t waiting = 0;
  for (std::size_t index = 0; index < accounts_.size() && waiting < kQueueDepth; ++index) {
    if (accounts_[index].status != pending || accounts_[index].order == Order::hold) continue;
    if (!accounts_[index].suspension.empty()) {
      if (could_wake(accounts_[index])) return format("trial {} could wake", index);
      continue;
    }
    if (promised_.has_room(accounts_[index].request)) return format("trial {} could start", index);
    ++waiting;
  }
  const bool contested = waiting == 0 && has_undrawn_trials();
  const auto due =
      restored_->scheduler().next_to_resume(contested ? SlotDemand::contested : SlotDemand::spare);
  if (due && !restored_->scheduler().traits().forecasts &&
      promised_.has_room(account(*due).request)) {
    return format("trial {} could resume", index_of(*due));
  }
  if (may_draw && contested && promised_.has_room(settings_.request)) {
    return "a new trial could start";
  }
  return std::nullopt;
}

void Referee::expect_no_idling() const {
  if (idling_) fail(ErrorKind::internal, "A slot was left idle while {}.", *idling_);
}

}  // namespace stretto::sim
