#include "agent/supervisor.h"

#include <algorithm>
#include <system_error>

#include "agent/gpus.h"
#include "agent/inspect.h"
#include "core/limits.h"
#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "worker/working_directory.h"

namespace stretto {
namespace {

// This is how long a process has between SIGTERM and SIGKILL.
constexpr double kTermSeconds = 1;
// A trial that hangs at its end is killed after time for its threads and for its exit handlers.
constexpr double kExitSeconds = 2 * WritingWatch::kPatienceSeconds;
// Keeps requests from filling the fork server's socket.
constexpr std::size_t kMostForksUnderWay = 16;
// Beyond this much unsent output, a trial's print() waits.
constexpr std::size_t kMostBacklog = std::size_t{4} << 20U;

bool share_a_gpu(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

void signal_group(const WorkerProcess& worker, Signal signal) {
  send_signal_to_group(worker.pid, signal);
  send_signal(worker.pid, signal == Signal::kill ? Signal::kill : Signal::resume);
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, ControllerLink& controller, Setup setup)
    : loop_(loop),
      controller_(controller),
      setup_(std::move(setup)),
      environment_(setup_, current_environment()),
      suspensions_(loop, controller, workers_, memory_, setup_.suspended_memory,
                   {.on_overdue = [this](AttemptId attempt) { kill(attempt); },
                    .on_frozen = [this](const auto& processes) { cache_.on_frozen(processes); }}),
      monitor_(loop, workers_,
               {.on_over_memory =
                    [](WorkerProcess& worker, Failure failure) {
                      if (worker.task) worker.task->condemned = std::move(failure);
                      signal_group(worker, Signal::kill);
                    },
                .on_oversubscribed =
                    [this](CpuOversubscribed oversubscribed) { controller_.queue(oversubscribed); },
                .is_frozen = [this](Pid pid) { return suspensions_.is_frozen(pid); }}) {
  start_fork_server();
  if (setup_.usual_request.units(kGpu) > 0) occupied_gpus_ = occupied_gpus();
}

void Supervisor::on_fork_refused(int error) {
  // The fork is asked for again when that attempt has gone.
  if (waiting_.empty() || suspensions_.make_room_for_a_process()) return;
  const std::string cause =
      format("No process could be started for the trial: {}. Check free memory and `ulimit -u`.",
             std::generic_category().message(error));
  controller_.queue(Ended{
      .attempt = waiting_.front().attempt,
      .failure = Failure{.kind = FailureKind::resources, .message = cause, .infrastructure = true},
      .rank = waiting_.front().rank.index});
  waiting_.pop_front();
  loop_.after(kTermSeconds, [this] { assign_waiting(); });
}

void Supervisor::adopt(Pid pid, WorkerEnds ends) {
  owed_since_.reset();
  WorkerProcess& worker = workers_[pid];
  worker.pid = pid;
  worker.channel = std::make_unique<Channel>(
      loop_, std::move(ends.socket),
      [this, &worker](Message&& message) { on_worker_message(worker, std::move(message)); },
      [&worker] { worker.leaving = true; });
  const auto collect = [&](Fd pipe, Stream stream) {
    return std::make_unique<FdReader>(
        loop_, std::move(pipe),
        [this, &worker, stream](std::string& bytes) { on_output(worker, stream, bytes); });
  };
  worker.out = collect(std::move(ends.out), Stream::out);
  worker.err = collect(std::move(ends.err), Stream::err);
  assign_waiting();
}

void Supervisor::launch(Launch launch) {
  drop_outdated_spares();
  waiting_.push_back(std::move(launch));
  assign_waiting();
}

void Supervisor::assign_waiting() {
  for (auto launch = waiting_.begin(); launch != waiting_.end();) {
    if (WorkerProcess* worker = worker_for(*launch)) {
      assign(*worker, std::move(*launch));
      launch = waiting_.erase(launch);
    } else {
      ++launch;
    }
  }
  if (!forks_ || !forks_->ready()) return;
  const auto spares = static_cast<std::size_t>(std::ranges::count_if(
      workers_, [](const auto& entry) { return entry.second.idle() && entry.second.fresh(); }));
  while (spares + forks_->forks_under_way() < waiting_.size() + setup_.spares &&
         forks_->forks_under_way() < kMostForksUnderWay) {
    forks_->request_fork();
  }
}

// A used worker that does not suit is dismissed, and a launch waits for one that has its GPU.
WorkerProcess* Supervisor::worker_for(const Launch& launch) {
  WorkerProcess* spare = nullptr;
  for (auto& [pid, worker] : workers_) {
    if (!worker.idle()) continue;
    if (worker.fresh()) spare = &worker;
    if (launch.rank.world_size == 0 && !launch.rank.added && worker.request == launch.request &&
        worker.gpu_names == launch.gpu_names)
      return &worker;
  }
  for (auto& [pid, worker] : workers_) {
    if (worker.task || worker.fresh()) continue;
    dismiss(worker);
    if (share_a_gpu(worker.gpu_names, launch.gpu_names)) spare = nullptr;
  }
  return spare;
}

void Supervisor::assign(WorkerProcess& worker, Launch launch) {
  if (worker.fresh()) worker.scratch = format("{}/{}", setup_.scratch, ++scratch_count_);
  worker.request = launch.request;
  worker.gpu_names = launch.gpu_names;
  worker.task = Task{.attempt = launch.attempt,
                     .added = launch.rank.added,
                     .working_folder = working_folder_of(launch)};
  if (launch.rank.world_size > 0 || launch.rank.added) worker.task->rank = launch.rank.index;
  monitor_.on_start(worker);
  if (launch.rank.added) {
    for (WorkerProcess* first : running(launch.attempt)) {
      if (first->task && !first->task->added) first->task->guests.push_back(worker.pid);
    }
  } else {
    launch.scratch = launch.gang_scratch = worker.scratch;
    const std::uint32_t first = launch.rank.index - launch.rank.local_index;
    for (const WorkerProcess* other :
         launch.rank.local_index > 0 ? running(launch.attempt) : std::vector<WorkerProcess*>()) {
      if (other->task && other->task->rank == first) launch.gang_scratch = other->scratch;
    }
    launch.threads = environment_.threads_for(launch.request);
  }
  launch.may_suspend = true;
  launch.gpus_chosen = environment_.user_chose_gpus();
  controller_.queue(Started{launch.attempt, worker.pid, launch.rank.index});
  worker.channel->send(std::move(launch));
}

void Supervisor::on_worker_message(WorkerProcess& worker, Message message) {
  if (!worker.task) return;
  if (auto* finished = std::get_if<Finished>(&message)) {
    on_finished(worker, std::move(*finished));
  } else if (std::holds_alternative<Leaving>(message)) {
    on_leaving(worker);
  } else if (const auto* waiting = std::get_if<Waiting>(&message)) {
    worker.task->suspension.reset();
    worker.drain_output();
    suspensions_.on_waiting(worker, *waiting);
  } else if (auto* request = std::get_if<AddRanks>(&message)) {
    add_ranks(*worker.task, std::move(*request));
  } else {
    controller_.queue(std::move(message));
  }
}

// The controller hears of the ranks before it hears from them, and then awaits an Ended from each.
void Supervisor::add_ranks(Task& first, AddRanks request) {
  if (first.killed || first.condemned || !request.launch) return;
  first.rank = 0;
  controller_.queue(AddRanks{request.attempt, request.world_size});
  while (++request.launch->rank.index < request.world_size) waiting_.push_back(*request.launch);
  assign_waiting();
}

void Supervisor::on_output(WorkerProcess& worker, Stream stream, std::string& bytes) {
  std::string output = std::exchange(bytes, {});
  if (!worker.task) return;
  if (stream == Stream::err) keep_tail(worker.task->last_errors, output);
  if (worker.task->printed_bytes >= kMaxOutputBytes) return;
  worker.task->printed_bytes += output.size();
  controller_.queue(Output{worker.task->attempt, stream, std::move(output),
                           worker.task->rank.value_or(0),
                           worker.task->printed_bytes >= kMaxOutputBytes});
  if (controller_.backlog() < kMostBacklog) return;
  (stream == Stream::out ? worker.out : worker.err)->hold(true);
  loop_.after(0.05, [this, pid = worker.pid] {
    if (const auto held = workers_.find(pid); held != workers_.end()) {
      held->second.out->hold(false);
      held->second.err->hold(false);
    }
  });
}

void Supervisor::on_finished(WorkerProcess& worker, Finished finished) {
  // A trial that catches our SIGTERM and returns has not done its work.
  if (!worker.task || worker.task->killed || worker.task->condemned) return;
  if (const auto rank = worker.task->rank) {
    worker.drain_output();
    controller_.queue(Returned{worker.task->attempt, *rank, finished.failure});
    worker.task->finished = std::move(finished);
    return answer_for_returned_rank(*worker.task);
  }
  const bool reusable = finished.reusable;
  worker.task->finished = std::move(finished);
  if (reusable) {
    end_finished_task(worker);
    assign_waiting();
  } else {
    worker.leaving = true;
    kill_if_exit_hangs(worker.pid, WritingWatch(worker.pid));
  }
}

// Such a rank uses no CPU, and no longer listens.
void Supervisor::answer_for_returned_rank(Task& task) {
  if (!task.finished || !task.suspension || !task.rank) return;
  controller_.queue(Suspended{task.attempt, *task.suspension, *task.rank});
  task.suspension.reset();
}

// The kernel takes a while to tear a large process down. Only a CPU can be handed on before that.
void Supervisor::on_leaving(WorkerProcess& worker) {
  if (worker.gpu_names.empty() && worker.request.units(kMemory) == 0) end_finished_task(worker);
}

void Supervisor::end_finished_task(WorkerProcess& worker) {
  if (!worker.task || !worker.task->finished) return;
  Finished finished = *worker.task->finished;
  const Task& task = *worker.task;
  worker.drain_output();
  suspensions_.on_task_ended(worker, task.attempt);
  controller_.queue(Ended{task.attempt, finished.busy_seconds, std::move(finished.failure),
                          finished.touched_gpu || task.touched_gpu, task.rank.value_or(0)});
  worker.task.reset();
}

void Supervisor::on_exited(Pid pid, const std::function<Failure(const Task&)>& explain) {
  owed_since_.reset();
  WorkerProcess& worker = workers_.at(pid);
  worker.leaving = true;
  worker.channel->drain();
  worker.drain_output();
  end_finished_task(worker);
  if (worker.task) {
    const Task& task = *worker.task;
    rescue_working_files(task.working_folder, pid);
    suspensions_.on_task_ended(worker, task.attempt);
    Ended ended{.attempt = task.attempt, .failure = task.condemned, .rank = task.rank.value_or(0)};
    if (!task.condemned && !task.killed) ended.failure = explain(task);
    controller_.queue(std::move(ended));
  }
  if (!worker.fresh() && !remove_if_empty(worker.scratch)) {
    janitor_.submit([scratch = worker.scratch] { remove_tree(scratch); });
  }
  workers_.erase(pid);
}

void Supervisor::pass_on(AttemptId attempt, const Message& message) {
  const auto* reply = std::get_if<Reply>(&message);
  for (WorkerProcess* worker : running(attempt)) {
    if (!worker->task || worker->task->added) continue;
    worker->channel->send(message);
    if (reply == nullptr || !reply->suspends) continue;
    worker->task->suspension = reply->serial;
    answer_for_returned_rank(*worker->task);
  }
  if (const auto* wake = std::get_if<Wake>(&message)) suspensions_.on_wake(*wake);
}

void Supervisor::kill(AttemptId attempt) {
  suspensions_.on_kill(attempt);
  std::erase_if(waiting_, [&](const Launch& launch) {
    if (launch.attempt == attempt)
      controller_.queue(Ended{.attempt = attempt, .rank = launch.rank.index});
    return launch.attempt == attempt;
  });
  for (WorkerProcess* worker : running(attempt)) {
    if (!worker->task) continue;
    if (worker->task->rank && worker->task->finished) {
      dismiss(*worker);
    } else {
      worker->task->killed = true;
      // An added rank has nothing of its own to save, and Lightning would put a SIGTERM off.
      signal_group(*worker, worker->task->added ? Signal::kill : Signal::terminate);
      kill_after(kTermSeconds, *worker);
    }
  }
}

void Supervisor::dismiss(WorkerProcess& worker) {
  if (std::exchange(worker.leaving, true)) return;
  worker.channel->send(Dismiss{});
  kill_if_exit_hangs(worker.pid, WritingWatch(worker.pid));
}

void Supervisor::kill_if_exit_hangs(Pid pid, WritingWatch watch) {
  loop_.after(kExitSeconds, [this, pid, watch, scratch = workers_.at(pid).scratch]() mutable {
    const auto overdue = workers_.find(pid);
    // By now another worker may have the process id.
    if (overdue == workers_.end() || overdue->second.scratch != scratch) return;
    watch.wrote_much() ? kill_if_exit_hangs(pid, watch)
                       : signal_group(overdue->second, Signal::kill);
  });
}

void Supervisor::dismiss_used_workers() {
  for (auto& [pid, worker] : workers_) {
    if (!worker.fresh()) dismiss(worker);
  }
}

bool Supervisor::has_used_workers() const {
  return std::ranges::any_of(workers_, [](const auto& entry) { return !entry.second.fresh(); });
}

void Supervisor::kill_after(double seconds, const WorkerProcess& worker) {
  if (!worker.task) return;
  loop_.after(seconds, [this, pid = worker.pid, attempt = worker.task->attempt] {
    for (const WorkerProcess* overdue : running(attempt)) {
      if (overdue->pid == pid) signal_group(*overdue, Signal::kill);
    }
  });
}

void Supervisor::inspect(const Inspect& request) {
  std::vector<Subject> subjects;
  for (const WorkerProcess* worker : running(request.attempt)) {
    if (!worker->task) continue;
    subjects.push_back({worker->pid, worker->task->rank, worker->task->finished.has_value()});
    for (const Pid guest : worker->task->guests) {
      if (!workers_.contains(guest)) subjects.push_back({.worker = guest, .nested = true});
    }
  }
  // The engine asks again later, and waiting here for the inspector would hold up every report.
  if (subjects.empty() || inspector_.backlog() >= kMostInspections) return;
  inspector_.submit([this, request, subjects] {
    loop_.post([this, result = stretto::inspect(request, subjects, environment_.stack_file())] {
      controller_.queue(result);
    });
  });
}

std::vector<WorkerProcess*> Supervisor::running(AttemptId attempt) {
  std::vector<WorkerProcess*> found;
  for (auto& [pid, worker] : workers_) {
    if (worker.task && worker.task->attempt == attempt) found.push_back(&worker);
  }
  return found;
}

}  // namespace stretto
