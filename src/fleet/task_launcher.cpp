#include "fleet/task_launcher.h"

#include <cstdio>
#include <thread>

#include "core/error.h"
#include "fleet/slurm_job.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/lease.h"
#include "os/process.h"

namespace stretto {
namespace {

std::string steps_folder() { return cache_directory() + "/steps"; }

std::string step_prefix() {
  return format("{}-{}-{}-{}-", get_env("SLURM_CLUSTER_NAME").value_or("slurm"),
                slurm_number("SLURM_JOB_ID"), slurm_number("SLURM_RESTART_COUNT"),
                slurm_number("SLURM_STEP_ID"));
}

std::string how_to_meet() {
  return format(
      "Without srun, the job's tasks meet in {}. If they do not all see that folder, set "
      "STRETTO_CACHE to one that they do.",
      steps_folder());
}

const std::string& leaders_folder() {
  static const std::string folder = [] {
    make_directories(steps_folder());
    std::string made = make_private_directory(format("{}/{}", steps_folder(), step_prefix()));
    // It is never destroyed, since a forked child that exits has no thread of it to join.
    [[maybe_unused]] static const auto* const lease = new Lease(made + "/lease", "This step");
    return made;
  }();
  return folder;
}

std::optional<std::string> find_leaders_folder() {
  refresh_directory(steps_folder());
  for (const std::string& name : list_directory(steps_folder())) {
    if (name.starts_with(step_prefix())) return format("{}/{}", steps_folder(), name);
  }
  return std::nullopt;
}

class TaskLauncher final : public Launcher {
 public:
  TaskLauncher(LauncherStatus offered, std::vector<std::string> agent_command)
      : status_(std::move(offered)), command_(std::move(agent_command)) {
    status_.said = how_to_meet();
  }

  void start(const AgentConnectInfo& connect_info) override {
    replace_file(invitation_,
                 format("{}\n{}", connect_info.secret, join(connect_info.arguments, "\n")));
    command_.insert(command_.end(), connect_info.arguments.begin(), connect_info.arguments.end());
    const Fd secret = file_holding(connect_info.secret + "\n");
    own_agent_ = spawn({.command = command_,
                        .environment = current_environment(),
                        .descriptors = {{secret.get(), kStdinFd}},
                        .new_session = true});
  }

  LauncherStatus poll(const Demand& /*demand*/) override { return status_; }

  void stop() override {
    remove_file(invitation_);
    if (own_agent_ == 0) return;
    if (!exits_cleanly_within(own_agent_, 2)) send_signal(own_agent_, Signal::terminate);
    wait_for_child(own_agent_);
  }

 private:
  LauncherStatus status_;
  std::vector<std::string> command_;
  std::string invitation_ = leaders_folder() + "/agents";
  Pid own_agent_ = 0;
};

}  // namespace

void lead_tasks() { leaders_folder(); }

std::shared_ptr<Launcher> make_task_launcher(LauncherStatus offered,
                                             std::vector<std::string> agent_command) {
  return std::make_shared<TaskLauncher>(std::move(offered), std::move(agent_command));
}

void serve_first_task(const std::vector<std::string>& agent_command, double wait_s) {
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); };
  // Slurm's warning of the job's end goes to every process, and it is the agent that acts on it.
  ignore_signal(Signal::user1);
  const double deadline = steady_now() + wait_s;
  auto folder = find_leaders_folder();
  for (; !folder; folder = find_leaders_folder()) {
    if (steady_now() > deadline)
      fail(ErrorKind::system, "The job's first task has not been seen. {}", how_to_meet());
    pause();
  }
  const std::string lease = *folder + "/lease";
  const auto has_ended = [&] {
    return !path_exists(*folder) || (file_size(lease) > 0U && !Lease::is_held(lease));
  };
  for (std::string served; !has_ended(); pause()) {
    refresh_directory(*folder);
    const std::string invitation = read_file(*folder + "/agents").value_or("");
    if (invitation.empty() || std::exchange(served, invitation) == invitation) continue;
    const std::vector<std::string> lines = split(invitation, '\n');
    std::vector<std::string> command = agent_command;
    command.insert(command.end(), lines.begin() + 1, lines.end());
    std::fputs(run_program(command, current_environment(), lines[0] + "\n").output.c_str(), stderr);
  }
  remove_tree(*folder);
}

}  // namespace stretto
