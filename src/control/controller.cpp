#include "control/controller.h"

#include <algorithm>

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
// The loop turns at least that often, so a gap this long means that it was held up.
constexpr double kStallSeconds = 1;

Settings checked(Settings settings, const Platform& platform) {
  check_run(settings, platform);
  return settings;
}

// Until the lease is held, another driver may add a run, so the run's number is settled here.
std::unique_ptr<Lease> take_lease(RunLocation& location, bool resumes) {
  const std::string& folder = location.folder;
  if (resumes) locate_run(location.run == 0 ? folder : location.own_path());
  require(resumes || location.run == 0, "{} names an earlier run. Choose another name.",
          location.own_path());
  make_directories(journal_directory(folder));
  auto lease = std::make_unique<Lease>(lock_file(folder), folder);
  if (location.run == 0) location.run = newest_run(folder) + (resumes ? 0 : 1);
  lease->name_run(location.run);
  remove_wholly(stop_file(folder));
  return lease;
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

}  // namespace

void check_run(const Settings& settings, const Platform& platform) {
  validate(settings);
  if (const auto refusal = platform.refusal(settings.request))
    fail(ErrorKind::resources, "{}", *refusal);
}

Controller::Controller(const Settings& settings, RunOptions options, Hooks hooks)
    : options_(std::move(options)),
      hooks_(std::move(hooks)),
      engine_(checked(settings, *options_.platform),
              {run_named_by(options_.folder).folder, hooks_.should_stop || hooks_.allocate,
               options_.resume.value_or(ResumeOptions{})}),
      location_(run_named_by(options_.folder)),
      lease_(take_lease(location_, options_.resume.has_value())),
      files_(location_, state(), options_.files, hooks_.pickle_config),
      console_(state(), address(), options_.console),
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
    fleet_.reset();
    if (error.kind() != ErrorKind::storage) throw;
    journal_->require_in_place();
    if (!path_exists(location_.segment_path(1))) throw;
    fail(ErrorKind::storage,
         "{} The run has stopped with every reported result kept; go on with {}.", error.what(),
         how_to_resume(state().settings(), address()));
  } catch (...) {
    fleet_.reset();
    throw;
  }
}

void Controller::begin() {
  const auto& ended = state().ended();
  if (options_.resume && (!ended || ended->ending == Ending::storage)) files_.repair();
  if (journal_end_.torn_bytes > 0) {
    console_.notice(format(
        "The journal ends in a record that was not fully written ({} bytes). It is left out.",
        journal_end_.torn_bytes));
  }
  if (!options_.resume && location_.run > 1) keep_earlier_runs();

  if (options_.store.store)
    uploader_ = std::make_unique<Uploader>(options_.store.store, location_, state(),
                                           options_.store.period_s, address());
  if (hooks_.tell_scheduler) replay_to_scheduler();
  with_state_locked([&] { engine_.start(clock_.now()); });
  if (engine_.has_work()) start_fleet();
  perform_commands();
  if (const std::string warning = options_.platform->warning(); !warning.empty())
    console_.warn(warning);
  if (options_.ignores_config && !state().parameters().empty()) {
    feed(config_ignored(format("{} never reads its config argument, so every trial does the same.",
                               state().settings().trainable)));
  }
}

void Controller::drive() {
  begin();
  for (double next_chores = 0; true;) {
    process_events();
    const double now = this->now();
    if (engine_.finished()) break;
    if (now >= next_chores) {
      next_chores = now + kChoreSeconds;
      do_chores(now);
      // Hooks may have taken long. What came meanwhile must be heard before any deadline is.
      loop_.turn(0);
    } else {
      loop_.turn(sending_ ? 0 : std::min(next_chores, engine_.next_wakeup()) - now);
    }
  }
  journal_->require_in_place();
  journal_->finish();
  if (!undeleted_.empty()) console_.warn(undeleted_);
  search_.finish();
  if (fleet_) fleet_->dismiss();
  // Before the launcher's wait for its agents, since a job that is being ended has little time.
  finish_uploads();
  fleet_.reset();
  requeue_if_asked();
  if (const auto& ended = state().ended()) throw_if_error(*ended);
}

void Controller::do_chores(double now) {
  upload_if_due(now);
  ask_whether_to_end();
  watch_working_files();
  watch_time_limit();
  watch_stop_file(now);
  journal_->sync_if_due(now);
  if (const std::scoped_lock lock(undeleted_mutex_); !undeleted_.empty())
    console_.warn(std::exchange(undeleted_, {}));
  files_.flush();
  search_.flush();
  if (uploader_) uploader_->require_lease();
  console_.refresh(now);
}

void Controller::start_fleet() {
  FleetHost host{.loop = loop_,
                 .run = state(),
                 .folder = location_.folder,
                 .feed = [this](Event event) { feed(std::move(event)); },
                 .on_output =
                     [this](Output output) {
                       console_.on_output(output);
                       if (output.is_last) feed(output_cut(state(), output.attempt.trial));
                       files_.add_output(output.attempt.trial, output.stream,
                                         std::move(output.bytes));
                     },
                 .notice = [this](const std::string& line) { console_.notice(line); }};
  fleet_ = hooks_.make_fleet ? hooks_.make_fleet(std::move(host))
                             : options_.platform->start_fleet(std::move(host), options_.fleet);
}

// The engine hears of a stall before it is given a time that would pass any deadline.
double Controller::now() {
  const double time = clock_.now();
  if (const double gap = time - std::exchange(last_awake_, time); gap > kStallSeconds)
    with_state_locked([&] { engine_.handle(time, DriverStalled{gap}); });
  return time;
}

// Commands are performed after each event, so whoever is shown an entry sees the state it left.
void Controller::feed(Event event) {
  with_state_locked([&] { engine_.handle(now(), std::move(event)); });
  perform_commands();
}

void Controller::process_events() {
  if (fleet_) fleet_->deliver(clock_.now());
  take_suggestion();
  // The last trial's files must be heard of before the run ends.
  if (state().running().empty() && !state().trials().empty() && !engine_.has_work()) {
    journal_->flush();
    files_.finish();
    watch_working_files();
  }
  for (std::uint64_t entries = UINT64_MAX; entries != state().entry_count();) {
    entries = state().entry_count();
    with_state_locked([&] { engine_.advance(now()); });
    perform_commands();
    take_suggestion();
  }
  commit_batch();
}

void Controller::perform_commands() {
  while (auto command = engine_.take_command()) {
    std::visit(
        Overloaded{
            [&](Entry& entry) { perform(std::move(entry)); },
            [&](Send& send) { outbox_.push_back(std::move(send)); },
            [&](CommitCheckpoint& commit) { commit_checkpoint(commit); },
            [&](Prepare& request) { search_.request(request.trial); },
            [&](Explore& request) { feed(explore(std::move(request))); },
            [&](AskChoice&) { feed(hooks_.choose()); },
            [&](AskVerdict& ask) {
              const Verdict verdict = hooks_.judge(ask.sent.attempt.trial, ask.sent.report);
              feed(VerdictAnswer{std::move(ask.sent), verdict});
            },
            [&](AskStop& ask) {
              const TrialId trial = ask.sent.attempt.trial;
              const bool stop = hooks_.should_stop && hooks_.should_stop(trial, ask.sent.report);
              auto wanted =
                  hooks_.allocate && !stop ? hooks_.allocate(trial, ask.sent.report) : std::nullopt;
              feed(StopAnswer{std::move(ask.sent), stop, std::move(wanted)});
              ask_whether_to_end();
            },
        },
        *command);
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
  if (uploader_) {
    uploader_->observe(entry);
  } else if (const auto* removed = std::get_if<CheckpointRemoved>(&entry.fact)) {
    to_delete_.push_back(
        format("{}/{}", trial_path(removed->trial), checkpoint_name(removed->index)));
  }
  if (hooks_.observe) unobserved_.push_back(std::move(entry));
}

void Controller::commit_checkpoint(const CommitCheckpoint& commit) const {
  journal_->require_in_place();
  const std::string folder = trial_path(commit.attempt.trial);
  // Workers sync what they write themselves.
  if (!std::ranges::all_of(
          state().trial(commit.attempt.trial).placement,
          [&](const RankPlacement& seat) { return fleet_->shares_storage(seat.node); })) {
    sync_tree(format("{}/{}", folder, staging_name(commit.attempt.number)));
  }
  commit_staging(folder, commit.attempt.number, commit.ranks, commit.index);
  sync_path(folder);
}

// One write for all the entries of a burst, and only then the answers.
void Controller::commit_batch() {
  lease_->confirm();
  journal_->flush();
  if (options_.observes_first) let_frontend_observe();
  std::vector<AttemptId> unlaunched;
  for (Send& send : outbox_) {
    if (lacks_checkpoint(send.message)) {
      unlaunched.push_back(std::get<Launch>(send.message).attempt);
    } else {
      fleet_->queue(send.node, std::move(send.message));
    }
  }
  outbox_.clear();
  sending_ = fleet_ && fleet_->flush();
  let_frontend_observe();
  if (!to_delete_.empty()) delete_pruned_checkpoints();
  if (unlaunched.empty()) return;
  journal_->require_in_place();
  for (const AttemptId attempt : unlaunched) feed(CheckpointMissing{attempt});
}

bool Controller::lacks_checkpoint(const Message& message) {
  const auto* launch = std::get_if<Launch>(&message);
  if (launch == nullptr || launch->resume.checkpoint_path.empty()) return false;
  if (uploader_) fetch_checkpoint(launch->resume.checkpoint_path);
  return !path_exists(launch->resume.checkpoint_path);
}

// One that stays only takes space, which is no reason to stop the run.
void Controller::delete_pruned_checkpoints() {
  journal_->after_sync([this, paths = std::exchange(to_delete_, {})] {
    for (const std::string& path : paths) {
      try {
        remove_wholly(path);
      } catch (const Error& error) {
        const std::scoped_lock lock(undeleted_mutex_);
        undeleted_ = format("{} That checkpoint is no longer needed.", error.what());
      }
    }
  });
}

void Controller::let_frontend_observe() {
  if (unobserved_.empty()) return;
  // Callbacks look at a trial's folder when it starts and when it ends.
  const bool only_reports = std::ranges::all_of(
      unobserved_, [](const Entry& entry) { return std::holds_alternative<Reported>(entry.fact); });
  if (!only_reports) files_.finish();
  for (const TrialId trial : hooks_.observe(std::exchange(unobserved_, {}))) {
    for (Send& send : outbox_) {
      auto* reply = std::get_if<Reply>(&send.message);
      if (reply != nullptr && reply->attempt.trial == trial) reply->wants_checkpoint = true;
    }
  }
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
  const Settings& settings = state().settings();
  TrialCreated trial{static_cast<TrialId>(state().trials().size()), std::move(config),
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
    trial.directory = location_.run == 1 ? "." : format("run_{}", location_.run);
    return trial;
  }
  if (hooks_.name_for) trial.name = hooks_.name_for(trial);
  trial.directory =
      trial_directory(state(), trial, hooks_.directory_for ? hooks_.directory_for(trial) : "");
  if (hooks_.name_for || hooks_.directory_for) {
    if (directories_.empty()) {
      for (const Trial& earlier : state().trials()) directories_.insert(earlier.directory);
    }
    if (!directories_.insert(trial.directory).second ||
        path_exists(format("{}/{}", location_.folder, trial.directory))) {
      append(trial.directory, "_{}", state().id_of(trial.trial));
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
  Request needs = hooks_.request_for ? hooks_.request_for(config) : state().settings().request;
  return {std::move(request.clone), std::move(needs)};
}

void Controller::replay_to_scheduler() const {
  read_journal(location_, [this](Entry&& entry, std::string_view) {
    if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
      const StopReason reason = reported->report.stop_reason;
      if (reason == StopReason::none || reason == StopReason::scheduler)
        hooks_.judge(reported->trial, reported->report);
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

std::string Controller::address_of(const RunLocation& run, bool is_newest) const {
  const std::string inside = is_newest ? "" : run.own_path().substr(run.folder.size());
  if (!options_.store.store) return run.folder + inside;
  std::string uri = options_.store.address;
  return uri.insert(std::min(uri.find('?'), uri.size()), inside);
}

std::string Controller::trial_path(TrialId trial) const {
  return state().trial(trial).path_in(location_.folder);
}

}  // namespace stretto
