// How the supervisor keeps a working fork server, and spare workers that are up to date.
#include <algorithm>

#include "agent/supervisor.h"
#include "core/text.h"
#include "diagnose/classify.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

constexpr int kMostFailedStarts = 3;
// A fork takes milliseconds, but the server also waits for a dead worker's children to die, and one
// that has much memory on a GPU takes seconds.
constexpr double kFrozenSeconds = 20;

// The fork server has yet to say that it has ended.
bool is_dead(const WorkerProcess& worker) {
  const auto process = read_process(worker.pid);
  return process && process->state == 'Z';
}

}  // namespace

void Supervisor::start_fork_server() {
  std::vector<std::string> variables = environment_.variables();
  if (!cold_start_cause_.empty()) variables.emplace_back("STRETTO_COLD_START=1");
  forks_ = std::make_unique<ForkClient>(
      loop_, setup_.kept_command.empty() ? setup_.worker_command : setup_.kept_command, variables,
      ForkClient::Handlers{
          .on_ready =
              [this] {
                failed_starts_ = 0;
                controller_.queue(AgentReady{cold_start_cause_, occupied_gpus_});
                assign_waiting();
              },
          .on_forked = [this](Pid pid, WorkerEnds ends) { adopt(pid, std::move(ends)); },
          .on_refused = [this](int error) { on_fork_refused(error); },
          .on_exited =
              [this](Pid pid, int status) {
                for (auto& [host, worker] : workers_) {
                  if (worker.task) std::erase(worker.task->guests, pid);
                }
                if (!workers_.contains(pid)) return;
                on_exited(pid, [status](const Task& task) {
                  return classify_death(status, Monitor::kernel_ran_out_of_memory(task),
                                        task.last_errors);
                });
                assign_waiting();
              },
          .on_nested =
              [this](Pid pid, Pid host) {
                if (auto& task = workers_.at(host).task) task->guests.push_back(pid);
              },
          .on_lost = [this] { loop_.post([this] { on_fork_server_lost(); }); },
      });
}

void Supervisor::on_fork_server_lost() {
  const int status = forks_->reap();
  const bool was_ready = forks_->ready();
  std::string output = forks_->last_output();
  forks_.reset();
  while (!workers_.empty()) {
    on_exited(workers_.begin()->first, [status](const Task&) {
      return Failure{.kind = FailureKind::node_lost,
                     .message = format("The fork server {}, and the trial's process with it.",
                                       describe_exit(status)),
                     .infrastructure = true};
    });
  }
  if (!was_ready && !setup_.kept_command.empty()) {
    // A new Python meets the same trouble, if there is any, and says what it is.
    setup_.kept_command.clear();
  } else if (!was_ready) {
    if (++failed_starts_ == kMostFailedStarts) {
      controller_.queue(AgentFailed{
          format("The worker Python {} as it started.\n{}", describe_exit(status), output)});
      return;
    }
    if (exit_code(status) == kUnsafeToFork) {
      cold_start_cause_ = output.empty() ? "forking is unsafe." : split(output, '\n').back();
    } else if (failed_starts_ > 1 || !classify_death(status, false, "").infrastructure) {
      cold_start_cause_ = format("the warm Python {} while importing them.", describe_exit(status));
    }
  }
  start_fork_server();
}

void Supervisor::end_kept_processes() const {
  if (setup_.kept_command.empty() || !forks_ || !forks_->ready()) return;
  kill_trees([server = forks_->pid()](const ProcessInfo& it) { return it.pid == server; }, 30);
}

bool Supervisor::mend_frozen_fork_server() {
  if (!forks_) return false;
  if (wake_if_stopped(forks_->pid())) return true;
  if (const auto server = setup_.kept_command.empty() ? std::nullopt : read_process(forks_->pid());
      server && server->state == 'T')
    return send_signal(server->pid, Signal::resume);
  const bool owes =
      forks_->ready() && !forks_->is_importing() &&
      (forks_->forks_under_way() > 0 || std::ranges::any_of(workers_, [](const auto& entry) {
         return entry.second.leaving && is_dead(entry.second);
       }));
  if (!owes) owed_since_.reset();
  if (owes && !owed_since_) owed_since_ = steady_now();
  if (!owed_since_ || steady_now() < *owed_since_ + kFrozenSeconds) return false;
  owed_since_.reset();
  send_signal(forks_->pid(), Signal::kill);
  return true;
}

void Supervisor::renew_spares() {
  drop_outdated_spares();
  assign_waiting();
}

// Once trials have named more imports, a later fork has those too.
void Supervisor::drop_outdated_spares() {
  const std::size_t size = file_size(imports_path(setup_.scratch)).value_or(0);
  if (std::exchange(imports_size_, size) == size) return;
  for (auto& [pid, worker] : workers_) {
    if (worker.idle() && worker.fresh()) dismiss(worker);
  }
}

}  // namespace stretto
