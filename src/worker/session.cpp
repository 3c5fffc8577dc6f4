#include "worker/session.h"

#include <cstdlib>
#include <filesystem>
#include <numeric>

#include "core/error.h"
#include "core/limits.h"
#include "journal/layout.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/usage.h"
#include "wire/framing.h"
#include "worker/fork_server.h"

namespace stretto {

namespace {

// After so many steps that were shorter than a report's way, a direct link pays.
constexpr std::uint32_t kQuickStepsForDirectLink = 16;

// A step this long may have freed much memory, and beside it the time to return that is small.
constexpr double kSecondsWorthTrimming = 0.5;

void copy_checkpoint(const std::string& from, const std::string& to,
                     const std::string& trial_path) {
  require(path_exists(from),
          "The checkpoint {} does not exist. Call report() before the folder is deleted, inside "
          "its `with` block.",
          from);
  require(folder_exists(from),
          "The checkpoint {} is a file. Save it into a folder, and pass the folder.", from);
  if (!is_same_file(from, trial_path)) return copy_tree(from, to);
  // With the earlier checkpoints in it, each would be twice the size of the last.
  make_directories(to);
  for (const std::string& name : list_directory(from)) {
    if (!is_staging_name(name) && !is_checkpoint_name(name) &&
        format("{}/{}", from, name) != journal_directory(from))
      copy_tree(format("{}/{}", from, name), format("{}/{}", to, name));
  }
}

}  // namespace

Session::Session(Fd socket) : link_(std::move(socket)), pid_(own_pid()) {}

std::optional<Launch> Session::await_launch() {
  const std::scoped_lock lock(mutex_);
  Message message = receive();
  // What was meant for the last attempt may come after its end.
  while (!std::holds_alternative<Launch>(message) && !std::holds_alternative<Dismiss>(message))
    message = receive();
  if (std::holds_alternative<Dismiss>(message)) {
    working_directory_.on_dismissal();
    return std::nullopt;
  }
  launch_ = std::get<Launch>(std::move(message));
  if (const std::string& path = launch_.resume.checkpoint_path; !path.empty())
    refresh_directory(path.substr(0, path.rfind('/')));
  progress_ = {.newest_checkpoint = launch_.resume.checkpoint_path, .step_started = steady_now()};
  set_up_ = SetUpMeter(launch_);
  return launch_;
}

void Session::enter_temporary_folder() const {
  if (launch_.rank.added) return enter_folder(launch_.scratch);
  if (launch_.rank.world_size > 0) return enter_folder(launch_.gang_scratch);
  // A reused worker finds what its last trial left.
  for (const std::string& name : list_directory(launch_.scratch))
    remove_wholly(format("{}/{}", launch_.scratch, name));
  enter_folder(launch_.scratch);
}

void Session::note_checkpoint_read(bool was_read) {
  const std::scoped_lock lock(mutex_);
  progress_.checkpoint_was_read = was_read || progress_.checkpoint_was_read.value_or(false);
}

void Session::begin(Abilities abilities) {
  const std::scoped_lock lock(mutex_);
  progress_.abilities = abilities;
  set_up_.on_begin();
  progress_.step_started = steady_now();
}

void Session::note_cached_call(double seconds) {
  // In a fork, a thread that is gone may hold the lock.
  if (own_pid() != pid_) return;
  const std::scoped_lock lock(mutex_);
  // Calls at import lie before the first step, and are counted with all else there.
  if (set_up_.seconds_before() > 0) set_up_.add_cached(seconds);
}

std::string Session::newest_checkpoint() {
  const std::scoped_lock lock(mutex_);
  progress_.loads_checkpoints = true;
  progress_.resumed = progress_.resumed || progress_.reports == 0;
  return progress_.newest_checkpoint;
}

std::string Session::whole_checkpoint() {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto index = std::exchange(progress_.partial_checkpoint, std::nullopt)) {
      send(FetchWhole{launch_.attempt, *index});
      // The answers to the node's other ranks come here too.
      auto whole = await<FetchWhole>();
      while (whole.checkpoint != *index) whole = await<FetchWhole>();
      progress_.newest_checkpoint = std::move(whole.path);
    }
  }
  return newest_checkpoint();
}

std::string Session::last_saved() {
  const std::scoped_lock lock(mutex_);
  return progress_.newest_checkpoint;
}

std::uint64_t Session::position() const {
  return (progress_.resumed ? launch_.resume.sequence : 0) + progress_.reports;
}

std::uint64_t Session::sequence() {
  const std::scoped_lock lock(mutex_);
  return position();
}

bool Session::stopped() {
  const std::scoped_lock lock(mutex_);
  return progress_.verdict != Verdict::proceed;
}

bool Session::hears_stop() {
  const std::scoped_lock lock(mutex_);
  do {
    const Message message = receive();
    if (const auto* reply = std::get_if<Reply>(&message)) {
      progress_.verdict = reply->verdict;
      if (reply->suspends) progress_.suspension = *reply;
      wait_if_suspended();
    }
  } while (link_.has_more());
  return progress_.verdict != Verdict::proceed;
}

std::string Session::staging_path() const {
  if (launch_.rank.added) return format("{}-rank-{}", launch_.scratch, launch_.rank.index);
  const std::string path =
      format("{}/{}", launch_.trial_path, staging_name(launch_.attempt.number));
  return launch_.rank.world_size == 0 ? path : format("{}/{}", path, launch_.rank.index);
}

std::string Session::open_staging() {
  std::string path = staging_path();
  remove_wholly(path);
  make_directories(path);
  return path;
}

void Session::stage(const std::string& checkpoint) {
  const std::string staging = staging_path();
  try {
    if (checkpoint != staging) {
      remove_wholly(staging);
      copy_checkpoint(checkpoint, staging, launch_.trial_path);
      if (launch_.limits_checkpoints) reported_folders_.add(checkpoint, working_directory_.path());
    }
    sync_tree(staging);
  } catch (const Error&) {
    remove_tree(staging);
    throw;
  }
}

void Session::require_own_process() const {
  require(own_pid() == pid_,
          "report() was called in a process that the trial started. Pass the metrics back to the "
          "trial's own process, and report them there. For Lightning, use strategy=\"ddp\", in "
          "notebooks too.");
}

Verdict Session::report(Value metrics, const std::string& checkpoint) {
  require_own_process();
  const std::scoped_lock lock(mutex_);
  if (progress_.verdict != Verdict::proceed) return progress_.verdict;
  if (launch_.rank.added) {
    if (checkpoint == staging_path()) remove_tree(checkpoint);
    ++progress_.reports;
    return Verdict::proceed;
  }
  const double measured_seconds = steady_now() - progress_.step_started;
  if (const std::size_t size = encoded_size(metrics); size > kMaxReportBytes) {
    fail(ErrorKind::invalid,
         "This report is {}, and the limit is {}. Save large data in a checkpoint.",
         bytes_text(static_cast<double>(size)), bytes_text(kMaxReportBytes));
  }
  const bool staged = !checkpoint.empty();
  const double copied_at = steady_now();
  std::string copied_from;
  if (staged) stage(checkpoint);
  if (staged && checkpoint != staging_path() &&
      (launch_.rank.local_size > 1 || launch_.has_stand_in)) {
    copied_from = format("{}:{}", launch_.rank.node_index,
                         std::filesystem::weakly_canonical(checkpoint).string());
  }

  const Abilities& abilities = progress_.abilities;
  Report report{.metrics = std::move(metrics),
                .unix_time = unix_now(),
                .step_seconds = measured_seconds,
                .pid = pid_};
  report.step_seconds = report.number("time_this_iter_s").value_or(measured_seconds);
  report.steps_since_restore = ++progress_.reports;
  report.sequence = position();
  report.seconds_since_restore = progress_.reported_seconds += report.step_seconds;
  report.total_seconds =
      report.seconds_since_restore + (progress_.resumed ? launch_.resume.total_seconds : 0);
  report.can_pause = abilities.saves_on_request || (staged && progress_.loads_checkpoints);
  report.saves_on_stop = abilities.saves_on_stop;
  report.world_size = launch_.rank.world_size;
  report.global_batch = progress_.global_batch;
  if (auto profile = set_up_.on_step(measured_seconds, report)) send(*std::move(profile));
  const bool offers_suspension = launch_.may_suspend && !(abilities.is_reused && report.can_pause);
  const Reply reply = exchange(
      {launch_.attempt, ++progress_.serial, std::move(report), staged, progress_.loads_checkpoints,
       abilities.cleans_up, launch_.rank.index, progress_.mid_epoch, abilities.reports_alone,
       progress_.checkpoint_was_read == false, offers_suspension, std::move(copied_from),
       copied_at},
      measured_seconds < SpinWait::kSeconds);
  progress_.verdict = reply.verdict;
  progress_.advises_stop = reply.advises_stop;
  if (reply.suspends) progress_.suspension = reply;
  progress_.checkpoint_wanted =
      reply.wants_checkpoint || reply.verdict == Verdict::pause || reply.verdict == Verdict::resize;
  progress_.busy_seconds += progress_.last_step_seconds = measured_seconds;
  progress_.step_started = steady_now();
  if (!abilities.saves_on_request) wait_if_suspended();
  return progress_.verdict;
}

void Session::define(TrialDefined said) {
  require_own_process();
  const std::scoped_lock lock(mutex_);
  require(encoded_size(said.notes) <= kMaxReportBytes,
          "The trial's attributes are larger than {}. Save large data in a file.",
          bytes_text(kMaxReportBytes));
  // A report that went past the agent could overtake it.
  direct_link_.reset();
  progress_.quick_steps = 0;
  send(Define{launch_.attempt, std::move(said)});
}

// After a step that is not quick, nobody would notice the time that these ways save.
Reply Session::exchange(ReportMessage sent, bool is_quick) {
  if (is_quick && ++progress_.quick_steps == kQuickStepsForDirectLink &&
      !launch_.direct_folder.empty() && launch_.rank.world_size == 0)
    direct_link_ = DirectLink::open(launch_.direct_folder);
  if (direct_link_) {
    const auto answer = direct_link_->exchange(std::move(sent), is_quick);
    if (!answer) exit_worker();
    return accept(std::get<Reply>(*answer));
  }
  send(std::move(sent));
  if (is_quick) spin_wait_.keep([&] { return wait_readable(link_.fd(), 0); });
  return await_reply();
}

void Session::wait_if_suspended() {
  const auto order = std::exchange(progress_.suspension, std::nullopt);
  if (!order || !order->suspends) return;
  // The driver has descriptors only for the trials that run.
  direct_link_.reset();
  progress_.quick_steps = 0;
  const double started = steady_now();
  if (progress_.last_step_seconds >= kSecondsWorthTrimming) return_freed_memory();
  const bool is_awaited = progress_.abilities.reports_alone && launch_.rank.world_size > 1;
  send(Waiting{launch_.attempt, order->serial, *order->suspends, has_children(),
               progress_.abilities.cleans_up, is_awaited});
  progress_.verdict = await<Wake>().verdict;
  progress_.was_released = progress_.verdict != Verdict::proceed;
  progress_.checkpoint_wanted = false;
  progress_.step_started = steady_now();
  progress_.suspended_seconds += progress_.step_started - started;
}

Verdict Session::await_promotion() {
  const std::scoped_lock lock(mutex_);
  wait_if_suspended();
  return progress_.verdict;
}

double Session::suspended_seconds() {
  const std::scoped_lock lock(mutex_);
  return progress_.suspended_seconds;
}

void Session::note_epoch(std::uint32_t global_batch, bool entered) {
  const std::scoped_lock lock(mutex_);
  progress_.global_batch = std::gcd(progress_.global_batch, global_batch);
  progress_.mid_epoch = entered;
}

bool Session::checkpoint_wanted() {
  const std::scoped_lock lock(mutex_);
  return progress_.checkpoint_wanted;
}

void Session::save_final_checkpoint() {
  const std::scoped_lock lock(mutex_);
  stage(staging_path());
  send(FinalCheckpoint{launch_.attempt, ++progress_.serial});
  await_reply();
}

template <typename Wanted>
Wanted Session::await() {
  while (true) {
    if (Message message = receive(); auto* wanted = std::get_if<Wanted>(&message))
      return std::move(*wanted);
  }
}

std::uint32_t Session::meet(std::uint32_t port) {
  const std::scoped_lock lock(mutex_);
  if (launch_.rank.index == 0) send(Rendezvous{launch_.attempt, port});
  return await<Rendezvous>().port;
}

std::string Session::gather(std::string payload) {
  require(payload.size() <= kMaxReportBytes,
          "This value is {}, and the limit is {}. Send large ones with torch.distributed.",
          bytes_text(static_cast<double>(payload.size())), bytes_text(kMaxReportBytes));
  const std::scoped_lock lock(mutex_);
  send(Gather{launch_.attempt, launch_.rank.index, std::move(payload)});
  return await<Gather>().payload;
}

Lent Session::borrow(const Request& request) {
  require(own_pid() == pid_ && launch_.rank.world_size == 0 && !launch_.rank.added,
          "A trainer can be fitted in a script or in a trial's function, but not in a training "
          "loop or in a process that a trial started.");
  const std::scoped_lock lock(mutex_);
  send(Borrow{launch_.attempt, request});
  Lent lent = await<Lent>();
  if (!lent.refusal.empty()) fail(ErrorKind::resources, "{}", lent.refusal);
  return lent;
}

void Session::send_stats(RankStats stats) {
  if (own_pid() != pid_) return;
  stats.attempt = launch_.attempt;
  send(std::move(stats));
}

std::uint32_t Session::add_ranks(std::uint32_t world_size) {
  require(own_pid() == pid_,
          "Lightning can start its ranks in a trial's own process, but not in one that the trial "
          "has forked. Call Trainer.fit in the trial's function.");
  const std::scoped_lock lock(mutex_);
  require(launch_.rank.world_size == 0 && !launch_.rank.added && !progress_.has_added_ranks,
          "Lightning is starting ranks in a trial that already has them. Leave LOCAL_RANK in the "
          "environment, and it uses those.");
  require(world_size <= kMaxRanks, "A trial can have {} ranks, not {}.", kMaxRanks, world_size);
  progress_.has_added_ranks = true;
  Launch others = launch_;
  others.rank.added = true;
  others.environment = current_environment();
  if (others.threads > 0) others.threads = std::max(others.threads / world_size, 1U);
  send(AddRanks{launch_.attempt, world_size, others});
  return others.threads;
}

bool Session::finish(std::optional<Failure> failure, bool may_reuse) {
  // A child that the trial forked can fall out of the trial's function too.
  if (own_pid() != pid_) std::_Exit(failure ? 1 : 0);
  const std::scoped_lock lock(mutex_);
  const bool holds_gpu = !launch_.gpu_names.empty();
  const bool is_rank =
      launch_.rank.world_size > 0 || launch_.rank.added || progress_.has_added_ranks;
  const bool reusable = may_reuse && !is_rank && !failure && !progress_.was_released &&
                        !(holds_gpu && has_children());
  // The last report may not have been recorded, if that is what failed.
  const bool has_succeeded = !failure;
  if (has_succeeded && !is_rank) reported_folders_.remove_unchanged();
  const double busy_seconds = progress_.busy_seconds + (steady_now() - progress_.step_started);
  working_directory_.on_trial_end(busy_seconds, reusable);
  direct_link_.reset();
  if (!set_up_.samples_path().empty()) remove_file(set_up_.samples_path());
  send(Finished{std::move(failure), set_up_.seconds_before() + busy_seconds,
                holds_gpu && has_gpu_open(pid_), reusable});
  // A thread that the trial left behind must not report any more.
  progress_.verdict = Verdict::stop;
  if (is_rank) await<Dismiss>();
  // Until now, another rank may have been reading them.
  if (has_succeeded && is_rank) reported_folders_.remove_unchanged();
  return reusable;
}

void Session::leave() {
  if (own_pid() == pid_) working_directory_.on_exit();
  if (own_pid() == pid_ && !has_children()) send(Leaving{});
  exit_worker();
}

void Session::send(const Message& message) {
  const std::scoped_lock lock(sending_);
  if (!link_.send(message)) exit_worker();
}

Message Session::receive() {
  auto message = link_.receive();
  if (!message) exit_worker();
  return *std::move(message);
}

Reply Session::await_reply() {
  while (true) {
    if (const auto reply = await<Reply>(); reply.serial == progress_.serial) return accept(reply);
  }
}

Reply Session::accept(Reply reply) {
  if (reply.checkpoint) {
    // Without this, the staging folder's name would still lead to the checkpoint.
    refresh_directory(launch_.trial_path);
    progress_.newest_checkpoint =
        format("{}/{}", launch_.trial_path, checkpoint_name(*reply.checkpoint));
    if (launch_.has_stand_in && launch_.rank.node_count > 1)
      progress_.partial_checkpoint = reply.checkpoint;
  }
  return reply;
}

}  // namespace stretto
