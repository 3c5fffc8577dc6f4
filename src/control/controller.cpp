#include "control/controller.h"

#include "agent/environment.h"
#include "control/mounted_store.h"
#include "control/run_handle.h"
#include "control/working_copy.h"
#include "core/error.h"
#include "core/limits.h"
#include "diagnose/findings.h"
#include "engine/validate.h"
#include "os/files.h"

namespace stretto {
namespace {

// How often the display, the files and the front end are attended to.
constexpr double kChoreSeconds = 0.1;
// The loop turns at least that often, so a gap this long means that it was held up.
constexpr double kStallSeconds = 1;
// While reports come without the event loop, all else waits this long at most.
constexpr double kTurnSeconds = 0.0005;
constexpr double kInboxSeconds = 0.25;

// The journal gets every option, so that a restore is not changed by a later release's defaults.
Settings checked_and_complete(Settings settings, const Platform& platform) {
  check_run(settings, platform);
  settings.scheduler = scheduler_kind(settings).about.with_defaults(settings.scheduler);
  settings.searcher =
      Registered<SearcherKind>::find(settings.searcher.name).about.with_defaults(settings.searcher);
  return settings;
}

// Until the lease is held, another driver may add a run, so the run gets its number here.
std::unique_ptr<Lease> take_lease(RunLocation& location, bool resumes) {
  const std::string& folder = location.folder;
  if (resumes) locate_run(location.run == 0 ? folder : location.own_path());
  require(resumes || location.run == 0, "{} names an earlier run. Choose another name.",
          location.own_path());
  make_directories(journal_directory(folder));
  auto lease = std::make_unique<Lease>(lock_file(folder), folder);
  if (location.run == 0) location.run = newest_run(folder) + (resumes ? 0 : 1);
  lease->name_run(location.run);
  return lease;
}

void throw_if_error(const RunEnded& ended) {
  if (ended.ending == Ending::metric_missing || ended.ending == Ending::refused)
    fail(ErrorKind::invalid, "{}", ended.message);
  if (ended.ending == Ending::storage) fail(ErrorKind::storage, "{}", ended.message);
  if (ended.ending == Ending::nodes_lost) fail(ErrorKind::system, "{}", ended.message);
}

// A Python scheduler learns only by being asked, so it is asked again and its answers are dropped.
void replay_to(FrontEndScheduler& scheduler, const RunLocation& location) {
  read_journal(location, [&](Entry&& entry, std::string_view) {
    if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
      const StopReason reason = reported->report.stop_reason;
      if (reason == StopReason::none || reason == StopReason::scheduler)
        scheduler.judge(reported->trial, reported->report);
    }
    scheduler.tell(entry);
    return true;
  });
}

}  // namespace

void check_run(const Settings& settings, const Platform& platform) {
  validate(settings);
  require(platform.is_lent || enclosing_runs() < kMaxRunLevels,
          "A trial may start a run, but the trials of that run may not. This usually means that "
          "what is tuned starts its own search again, which would never end. Keep the code that "
          "starts the search out of the trials.");
  if (const auto refusal = platform.refusal(settings.request))
    fail(ErrorKind::resources, "{}", *refusal);
}

Controller::Controller(const Settings& settings, RunOptions options, FrontEnd& frontend)
    : options_(std::move(options)),
      frontend_(frontend),
      engine_(checked_and_complete(settings, *options_.platform),
              {run_named_by(options_.folder).folder, needs_.review,
               options_.resume.value_or(ResumeOptions{}), kept_place_of(options_.folder),
               options_.most_trials}),
      location_(run_named_by(options_.folder)),
      public_folder_(options_.store.is_mounted ? options_.store.address : location_.folder),
      lease_(take_lease(location_, options_.resume.has_value())),
      files_(location_, state(), options_.files, options_.pickle_config),
      console_(state(), address_, options_.console),
      search_(loop_, options_.searcher ? options_.searcher : make_searcher(settings),
              settings.search_seed) {
  journal_end_ = read_journal(location_, [this](Entry&& entry, std::string_view) {
    engine_.replay(entry);
    search_.observe(entry);
    return true;
  });
  journal_ = std::make_unique<JournalWriter>(location_, journal_end_);
}

RunView Controller::kept_view() const {
  return {public_location(), engine_.share_state(), state_mutex_};
}

void Controller::run() {
  const DrivingThread driving;
  try {
    begin();
    drive();
    finish();
  } catch (const Error& error) {
    fleet_.reset();
    if (error.kind() != ErrorKind::storage) throw;
    journal_->require_in_place();
    if (!path_exists(location_.segment_path(1))) throw;
    fail(ErrorKind::storage,
         "{} The run has stopped with every reported result kept; go on with {}.", error.marked(),
         how_to_resume(state().settings(), address_));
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
  if (!options_.resume && location_.run > 1) {
    // The folder's name now leads to the new run, so each earlier one gets a path that can be seen.
    for (std::uint32_t run = 1; run < location_.run; ++run)
      make_directories(RunLocation{location_.folder, run}.own_path());
    console_.announce_earlier_run(address_of({location_.folder, location_.run - 1}, false));
  }
  if (options_.store.store) start_uploads();
  if (FrontEndScheduler* scheduler = frontend_.scheduler()) replay_to(*scheduler, location_);
  if (options_.change) waiting_.push_back({new_instruction_id(), *options_.change});
  with_state_locked([&] { engine_.start(clock_.now(), std::move(waiting_)); });
  if (engine_.has_work()) start_fleet();
  perform_commands();
  if (const std::string warning = options_.platform->warning(); !warning.empty())
    console_.warn(spell_settings(warning, state().settings().spelling()));
  if (options_.ignores_config && !state().parameters().empty()) {
    feed(config_ignored(format("{} never reads its config argument, so every trial does the same.",
                               state().settings().trainable)));
  }
}

void Controller::start_uploads() {
  // Callbacks read a trial's checkpoints at times of their own.
  const bool frees_space = !needs_.observe;
  uploader_ = std::make_unique<Uploader>(options_.store.store, location_, state(),
                                         options_.store.period_s, address_, frees_space);
  set_ahead(location_.folder, true);
  if (!options_.store.is_mounted) return;
  console_.notice(format(
      "{0} cannot append to files or rename them, so the run works in {1} and is copied every {2}. "
      "If this machine is lost, so are the last {2} of results, and any checkpoint still being "
      "copied.",
      public_folder_, location_.folder, duration_text(options_.store.period_s)));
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
  fleet_ = options_.platform->start_fleet(std::move(host), options_.fleet);
}

void Controller::drive() {
  for (double next_chores = 0, next_turn = 0; true;) {
    process_events();
    const double now = this->now();
    if (engine_.finished()) break;
    if (now >= next_chores) {
      next_chores = now + kChoreSeconds;
      do_chores(now);
      // The user's code may have taken long. What came meanwhile is heard before any deadline.
      loop_.turn(0);
    } else if (fleet_ && fleet_->wait_briefly()) {
      if (now < next_turn) continue;
      next_turn = now + kTurnSeconds;
      loop_.turn(0);
    } else {
      loop_.turn(sending_ ? 0 : std::min(next_chores, engine_.next_wakeup()) - now);
    }
  }
}

void Controller::finish() {
  journal_->require_in_place();
  journal_->finish();
  // The journal's thread may have left a warning.
  loop_.turn(0);
  search_.finish();
  if (fleet_) fleet_->dismiss();
  // This comes before the wait for the agents, since a job that is being ended has little time.
  if (uploader_) {
    // The front end is asked only so that a second Ctrl-C can abort.
    const auto never = [this] { return frontend_.should_end(), false; };
    StoreSync{options_.store, location_.folder, address_,
              [this](const std::string& line) { console_.warn(line); }, never}
        .finish_uploads(*uploader_, clock_.now(), [this] {
          console_.notice(format("Uploading the last results to {}.", address_));
        });
    // A front end with callbacks does it once those have ended.
    if (!needs_.observe) drop_checkpoints(state(), location_.folder);
  }
  fleet_.reset();
  if (time_limit_.is_reached()) {
    if (const auto refusal = options_.platform->requeue()) console_.warn(*refusal);
  }
  if (const auto& ended = state().ended()) throw_if_error(*ended);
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
  for (Background* jobs : {&commits_, &fetches_, &fits_, &inbox_looks_}) jobs->deliver();
  take_suggestion();
  // The last trial's files must be heard of before the run ends.
  if (state().running().empty() && state().suspended().empty() && !state().trials().empty() &&
      !engine_.has_work()) {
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

void Controller::take_suggestion() {
  auto suggestion = search_.take_answer();
  if (!suggestion || engine_.finished()) return;
  if (auto* config = std::get_if<Value>(&*suggestion)) {
    feed(Prepared{maker_.make(std::move(*config))});
  } else {
    feed(NotPrepared{std::get<NoSuggestion>(*suggestion)});
  }
}

void Controller::do_chores(double now) {
  upload_if_due(now);
  ask_whether_to_end();
  watch_working_files();
  if (const auto warning = time_limit_.poll(unix_now())) {
    console_.warn(*warning);
    feed(StopRun{Ending::interrupted, std::string(kOutOfTime)});
  }
  look_at_inbox(now);
  journal_->sync_if_due(now);
  files_.flush();
  search_.flush();
  if (uploader_) uploader_->require_lease();
  console_.refresh(now);
}

void Controller::upload_if_due(double now) {
  if (!uploader_ || !uploader_->due(now)) return;
  if (const auto trouble = uploader_->trouble()) {
    feed(
        Finding{.code = "store-unreachable",
                .evidence = format("An upload to {} failed. The run goes on in {}, and uploads are "
                                   "retried until they succeed.",
                                   address_, location_.folder),
                .fix = "If it lasts, check the store, the credentials and the free space there.",
                .details = *trouble});
  }
  for (const std::string& refusal : uploader_->take_refusals()) console_.warn(refusal);
  commit_batch();
  journal_->end_segment_at(kStoredSegmentBytes);
  uploader_->start_round(now, files_.when_written());
}

void Controller::look_at_inbox(double now) {
  // A run that ends before its first look needs no thread for it.
  if (next_inbox_look_ == 0) next_inbox_look_ = now + kInboxSeconds;
  if (now < next_inbox_look_ || !inbox_looks_.is_idle()) return;
  next_inbox_look_ = now + kInboxSeconds;
  inbox_looks_.submit([this]() -> Background::Answer {
    journal_->require_in_place();
    return [this, found = read_inbox(public_location())] {
      for (const Instructed& instructed : found) {
        // An earlier driver may have been killed before it could delete the file.
        if (state().receipt_for(instructed.id) != nullptr)
          to_delete_.push_back(inbox_file(public_location(), instructed.id));
        feed(instructed);
      }
    };
  });
}

void Controller::ask_whether_to_end() {
  const auto ending = frontend_.should_end();
  if (!ending) return;
  if (ending == Ending::interrupted && !std::exchange(interrupted_, true))
    console_.notice("Stopping, with all results so far kept. Ctrl-C again aborts.");
  feed(StopRun{*ending});
}

void Controller::watch_working_files() {
  constexpr std::uint64_t kLargeBytes = std::uint64_t{100} << 20U;
  if (const std::uint64_t bytes = files_.working_bytes(); bytes >= kLargeBytes)
    feed(large_files(state(), static_cast<double>(bytes)));
}

std::string Controller::address_of(const RunLocation& run, bool is_newest) const {
  const std::string inside = is_newest ? "" : run.own_path().substr(run.folder.size());
  if (!options_.store.store) return run.folder + inside;
  std::string uri = options_.store.address;
  return uri.insert(std::min(uri.find('?'), uri.size()), inside);
}

}  // namespace stretto
