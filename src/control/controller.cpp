#include "control/controller.h"

#include <algorithm>
#include <span>

#include "core/error.h"
#include "core/limits.h"
#include "core/overloaded.h"
#include "core/random.h"
#include "diagnose/findings.h"
#include "engine/validate.h"
#include "os/files.h"
#include "results/names.h"
#include "wire/framing.h"

namespace stretto {
namespace {

// How often the display, the files and the front end are attended to.
constexpr double kChoreSeconds = 0.1;
// With no report between them.
constexpr int kMostAgentLosses = 5;
constexpr std::uint64_t kMostSpares = 4;

Settings checked(Settings settings, const NodeSpec& node) {
  check_run(settings, node);
  return settings;
}

std::unique_ptr<Lease> take_lease(const RunOptions& options) {
  if (options.resume) locate_run(options.folder);
  make_directories(journal_directory(options.folder));
  return std::make_unique<Lease>(lock_file(options.folder), options.folder);
}

void throw_if_error(const RunEnded& ended) {
  if (ended.ending == Ending::metric_missing || ended.ending == Ending::refused)
    fail(ErrorKind::invalid, "{}", ended.message);
  if (ended.ending == Ending::storage) fail(ErrorKind::storage, "{}", ended.message);
  if (ended.ending == Ending::nodes_lost) fail(ErrorKind::system, "{}", ended.message);
}

void check_size(const Value& config) {
  require(encoded_size(config) <= kMaxConfigBytes,
          "A config is larger than {}. Pass large data with tune.with_parameters.",
          bytes_text(kMaxConfigBytes));
}

Cluster cluster_of(const NodeSpec& node) {
  Cluster cluster;
  cluster.add_node(node);
  return cluster;
}

}  // namespace

void check_run(const Settings& settings, const NodeSpec& node) {
  validate(settings);
  if (const auto refusal = cluster_of(node).refusal(settings.request))
    fail(ErrorKind::resources, "{}", *refusal);
}

Controller::Controller(const Settings& settings, RunOptions options, Hooks hooks)
    : options_(std::move(options)),
      hooks_(std::move(hooks)),
      engine_(checked(settings, options_.node),
              {options_.folder, hooks_.should_stop || hooks_.allocate,
               options_.resume.value_or(ResumeOptions{})}),
      lease_(take_lease(options_)),
      location_{options_.folder, newest_run(options_.folder) + (options_.resume ? 0 : 1)},
      files_(location_, experiment(), options_.files, hooks_.pickle_config),
      console_(experiment(), options_.folder, options_.console),
      search_(loop_, hooks_.searcher ? hooks_.searcher : make_searcher(settings)) {
  journal_end_ = read_journal(location_, [this](Entry&& entry, std::string_view) {
    engine_.replay(entry);
    search_.observe(entry);
    return true;
  });
  journal_ = std::make_unique<JournalWriter>(location_, journal_end_);
}

void Controller::run() {
  try {
    drive();
  } catch (const Error& error) {
    agent_.reset();
    if (error.kind() != ErrorKind::storage || location_.segment_count() == 0) throw;
    fail(ErrorKind::storage,
         "{} The run has stopped with every reported result kept; go on with {}.", error.what(),
         how_to_resume(experiment().settings(), options_.folder));
  } catch (...) {
    agent_.reset();
    throw;
  }
}

void Controller::drive() {
  const auto& ended = experiment().ended();
  if (options_.resume && (!ended || ended->ending == Ending::storage)) files_.repair();
  if (journal_end_.torn_bytes > 0) {
    console_.notice(
        text("The journal ends in a record that was not fully written ({} bytes). It is left out.",
             journal_end_.torn_bytes));
  }
  if (!options_.resume && location_.run > 1)
    console_.notice("This folder holds an earlier run, which is kept. A new one starts beside it.");

  if (hooks_.tell_scheduler) replay_to_scheduler();
  with_state_locked([&] { engine_.start(clock_.now()); });
  if (engine_.has_work()) start_agent();
  perform_commands();
  if (options_.ignores_config && !experiment().parameters().empty()) {
    feed(config_ignored(text("{} never reads its config argument, so every trial does the same.",
                             experiment().settings().trainable)));
  }
  for (double next_chores = 0; true;) {
    settle();
    const double now = clock_.now();
    if (engine_.finished()) break;
    if (now >= next_chores) {
      next_chores = now + kChoreSeconds;
      ask_whether_to_end();
      journal_->sync_if_due(now);
      files_.flush();
      search_.flush();
      console_.refresh(now);
      // Hooks may have taken long. What came meanwhile must be heard before any deadline is.
      loop_.turn(0);
    } else {
      loop_.turn(std::min(next_chores, engine_.next_wakeup()) - now);
    }
  }
  if (agent_) agent_->dismiss();
  agent_.reset();
  journal_->finish();
  search_.finish();
  if (ended) throw_if_error(*ended);
}

void Controller::start_agent() {
  const Settings& settings = experiment().settings();
  const std::uint64_t slots = cluster_of(options_.node).capacity_for(settings.request);
  const std::uint64_t planned = experiment().planned_trials().value_or(UINT64_MAX);
  // A spare is worth its memory only if some trial will have to wait for a slot.
  const bool spares_pay = !options_.reuse_workers && (planned > slots || settings.request.empty() ||
                                                      settings.request.is_elastic());
  agent_closed_ = false;
  agent_ = std::make_unique<LocalAgent>(
      loop_, options_.agent_program,
      Setup{.worker_command = options_.worker_command,
            .environment = options_.worker_environment,
            .usual_request = settings.request.each,
            .spares = static_cast<std::uint32_t>(
                spares_pay ? std::min(slots * settings.request.processes(), kMostSpares) : 0)},
      options_.objects_fd, [this](Message&& message) { inbox_.push_back(std::move(message)); },
      [this] { agent_closed_ = true; });
}

void Controller::on_agent_message(Message message) {
  if (auto* ready = std::get_if<AgentReady>(&message)) {
    if (!node_) {
      node_ = static_cast<NodeId>(experiment().cluster().node_count());
      feed(NodeJoined{options_.node});
    }
    if (!ready->cold_start_cause.empty()) feed(cold_start(ready->cold_start_cause));
  } else if (auto* failed = std::get_if<AgentFailed>(&message)) {
    feed(StopRun{Ending::nodes_lost, std::move(failed->cause)});
  } else if (auto* output = std::get_if<Output>(&message)) {
    console_.on_output(*output);
    files_.add_output(output->attempt.trial, output->stream, std::move(output->bytes));
  } else if (node_) {
    if (std::holds_alternative<Report>(message)) agent_losses_ = 0;
    feed(Received{*node_, std::move(message)});
  }
}

void Controller::on_agent_lost() {
  const std::string cause = text("The agent on {} {}, and its trials' processes were ended.",
                                 options_.node.hostname, agent_->stop());
  agent_.reset();
  outbox_.clear();
  if (const auto node = std::exchange(node_, std::nullopt)) feed(NodeLost{*node, cause});
  if (++agent_losses_ > kMostAgentLosses) {
    feed(StopRun{Ending::nodes_lost,
                 text("{} That has happened {} times in a row.", cause, agent_losses_)});
  } else {
    start_agent();
  }
}

// Commands are performed after each event, so whoever is shown an entry sees the state it left.
void Controller::feed(Event event) {
  with_state_locked([&] { engine_.handle(clock_.now(), std::move(event)); });
  perform_commands();
}

void Controller::settle() {
  for (Message& message : std::exchange(inbox_, {})) on_agent_message(std::move(message));
  if (agent_ && agent_closed_) on_agent_lost();
  take_suggestion();
  for (std::uint64_t entries = UINT64_MAX; entries != experiment().entry_count();) {
    entries = experiment().entry_count();
    with_state_locked([&] { engine_.advance(clock_.now()); });
    perform_commands();
    take_suggestion();
  }
  commit_batch();
}

void Controller::perform_commands() {
  for (Command& command : engine_.take_commands()) {
    std::visit(Overloaded{
                   [&](Entry& entry) { perform(std::move(entry)); },
                   [&](Send& send) {
                     if (send.node == node_) outbox_.push_back(std::move(send.message));
                   },
                   [&](CommitCheckpoint& commit) { commit_checkpoint(commit); },
                   [&](Prepare& request) { search_.request(request.trial); },
                   [&](Explore& request) { feed(explore(std::move(request))); },
                   [&](AskChoice&) { feed(hooks_.choose()); },
                   [&](AskVerdict& ask) {
                     const Verdict verdict = hooks_.judge(ask.report.attempt.trial, ask.report.row);
                     feed(VerdictAnswer{std::move(ask.report), verdict});
                   },
                   [&](AskStop& ask) {
                     const TrialId trial = ask.report.attempt.trial;
                     const bool stop =
                         hooks_.should_stop && hooks_.should_stop(trial, ask.report.row);
                     auto wanted = hooks_.allocate && !stop ? hooks_.allocate(trial, ask.report.row)
                                                            : std::nullopt;
                     feed(StopAnswer{std::move(ask.report), stop, std::move(wanted)});
                     ask_whether_to_end();
                   },
               },
               command);
  }
}

void Controller::perform(Entry entry) {
  // The closing record vouches for the files.
  if (std::holds_alternative<RunEnded>(entry.fact)) {
    journal_->flush();
    files_.finish();
  }
  journal_->append(entry);
  files_.observe(entry);
  console_.observe(entry);
  search_.observe(entry);
  if (hooks_.tell_scheduler) hooks_.tell_scheduler(entry);
  if (const auto* removed = std::get_if<CheckpointRemoved>(&entry.fact)) {
    to_delete_.push_back(
        text("{}/{}", trial_path(removed->trial), checkpoint_name(removed->index)));
  }
  if (hooks_.observe) unobserved_.push_back(std::move(entry));
}

void Controller::commit_checkpoint(const CommitCheckpoint& commit) const {
  const std::string folder = trial_path(commit.attempt.trial);
  const std::string target = text("{}/{}", folder, checkpoint_name(commit.index));
  // Whatever has the name was never acknowledged, or is the original that the worker copied.
  remove_tree(target);
  const std::string staging = text("{}/{}", folder, staging_name(commit.attempt.number));
  if (commit.ranks.empty()) {
    rename_path(staging, target);
  } else {
    const std::string first = text("{}/{}", staging, commit.ranks.front());
    for (const std::uint32_t rank : std::span(commit.ranks).subspan(1))
      merge_tree(text("{}/{}", staging, rank), first);
    rename_path(first, target);
    remove_tree(staging);
  }
  sync_path(folder);
}

// One write for all the entries of a burst, and only then the answers.
void Controller::commit_batch() {
  journal_->flush();
  if (agent_) {
    for (const Message& message : outbox_) agent_->channel().queue(message);
    agent_->channel().flush();
  }
  outbox_.clear();
  if (!unobserved_.empty()) {
    // Callbacks look at a trial's folder when it starts and when it ends.
    const bool only_reports = std::ranges::all_of(unobserved_, [](const Entry& entry) {
      return std::holds_alternative<Reported>(entry.fact);
    });
    if (!only_reports) files_.finish();
    hooks_.observe(std::exchange(unobserved_, {}));
  }
  if (to_delete_.empty()) return;
  journal_->after_sync([paths = std::exchange(to_delete_, {})] {
    for (const std::string& path : paths) remove_tree(path);
  });
}

void Controller::take_suggestion() {
  auto suggestion = search_.take_answer();
  if (!suggestion || engine_.finished()) return;
  if (auto* config = std::get_if<Value>(&*suggestion)) {
    feed(Prepared{prepare(std::move(*config))});
  } else {
    feed(NotPrepared{std::get<NoSuggestion>(*suggestion)});
  }
}

TrialCreated Controller::prepare(Value config) {
  const Settings& settings = experiment().settings();
  TrialCreated trial{static_cast<TrialId>(experiment().trials().size()), std::move(config),
                     settings.request};
  if (hooks_.complete_config) {
    trial.config = hooks_.complete_config(
        trial.config,
        random_for(settings.search_seed, SeedUse::computed_parameter, index_of(trial.trial))
            .bits());
  }
  check_size(trial.config);
  if (hooks_.request_for) trial.request = hooks_.request_for(trial.config);
  if (settings.training) {
    trial.directory = ".";
    return trial;
  }
  if (hooks_.name_for) trial.name = hooks_.name_for(trial);
  trial.directory =
      trial_directory(experiment(), trial, hooks_.directory_for ? hooks_.directory_for(trial) : "");
  if (hooks_.name_for || hooks_.directory_for) {
    if (directories_.empty()) {
      for (const Trial& earlier : experiment().trials()) directories_.insert(earlier.directory);
    }
    if (!directories_.insert(trial.directory).second ||
        path_exists(text("{}/{}", options_.folder, trial.directory))) {
      append(trial.directory, "_{}", experiment().id_of(trial.trial));
    }
  }
  return trial;
}

Explored Controller::explore(Explore request) const {
  Value& config = request.clone.config;
  Random seeds(request.seed);
  if (hooks_.complete_config) config = hooks_.complete_config(config, seeds.bits());
  if (hooks_.explore) config = hooks_.explore(config, seeds.bits());
  check_size(config);
  Request needs = hooks_.request_for ? hooks_.request_for(config) : experiment().settings().request;
  return {std::move(request.clone), std::move(needs)};
}

void Controller::replay_to_scheduler() const {
  read_journal(location_, [this](Entry&& entry, std::string_view) {
    if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
      const StopReason reason = reported->row.stop_reason;
      if (reason == StopReason::none || reason == StopReason::scheduler)
        hooks_.judge(reported->trial, reported->row);
    }
    hooks_.tell_scheduler(entry);
    return true;
  });
}

void Controller::ask_whether_to_end() {
  const auto ending = hooks_.should_end ? hooks_.should_end() : std::nullopt;
  if (!ending) return;
  if (ending == Ending::interrupted && !std::exchange(interrupted_, true)) {
    console_.notice("Stopping, with all results so far kept. Ctrl-C again aborts.");
  }
  feed(StopRun{*ending});
}

std::string Controller::trial_path(TrialId trial) const {
  return experiment().trial(trial).path_in(options_.folder);
}

}  // namespace stretto
