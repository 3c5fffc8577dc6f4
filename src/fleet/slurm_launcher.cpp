#include "fleet/slurm_launcher.h"

#include <algorithm>
#include <array>
#include <thread>

#include "core/text.h"
#include "os/clock.h"
#include "os/process.h"

namespace stretto {
namespace {

// srun reads most of Slurm's variables as options, and would repeat the job's layout of tasks.
std::vector<std::string> environment_for_srun() {
  constexpr std::array<std::string_view, 8> kKept = {
      "SLURM_JOB_ID=", "SLURM_JOBID=", "SLURM_CONF",    "SLURM_CLUSTER_NAME=",
      "SLURM_JWT=",    "SLURM_ARRAY_", "SLURM_SUBMIT_", "SLURM_RESTART_COUNT="};
  constexpr std::array<std::string_view, 4> kDropped = {"SLURM_", "SLURMD_", "SRUN_",
                                                        "CUDA_VISIBLE_DEVICES="};
  std::vector<std::string> variables = current_environment();
  std::erase_if(variables, [&](const std::string& entry) {
    const auto leads = [&](std::string_view prefix) { return entry.starts_with(prefix); };
    return std::ranges::any_of(kDropped, leads) && std::ranges::none_of(kKept, leads);
  });
  return variables;
}

// --overlap and --mem=0 let a step run beside the one that the driver may be in. A site's default
// binding would put all of a node's trials on one core. The last three keep the other agents going
// when one or its node dies.
std::vector<std::string> srun_with(std::initializer_list<std::vector<std::string>> parts) {
  std::vector<std::string> command = {"srun",      "--job-name=stretto",   "--ntasks-per-node=1",
                                      "--whole",   "--cpu-bind=none",      "--overlap",
                                      "--mem=0",   "--mpi=none",           "--export=ALL",
                                      "--no-kill", "--kill-on-bad-exit=0", "--wait=0"};
  for (const auto& words : parts) command.insert(command.end(), words.begin(), words.end());
  return command;
}

std::vector<std::string> step_on(const NodeSpec& node, std::string_view gpu_option) {
  return {
      "--nodes=1", "--ntasks=1", "--nodelist=" + node.hostname,
      node.gpu_names.empty() ? "--gres=none" : format("{}{}", gpu_option, node.gpu_names.size())};
}

// The options that differ from step to step. One step serves all nodes if they have equally many
// GPUs. Otherwise Slurm gives a task all of its node's only in a step of that node alone.
std::vector<std::vector<std::string>> steps_for(const SlurmJob& job) {
  const auto [fewest, most] = std::ranges::minmax_element(
      job.nodes, {}, [](const NodeSpec& it) { return it.gpu_names.size(); });
  const std::size_t gpus = most->gpu_names.size();
  if (job.has_shards || fewest->gpu_names.size() == gpus) {
    std::vector<std::string> step = {format("--nodes={}", job.nodes.size()),
                                     format("--ntasks={}", job.nodes.size())};
    if (gpus > 0 && !job.has_shards) step.push_back(format("--gres=gpu:{}", gpus));
    return {step};
  }
  // Slurm 22.05 refuses the first form at once, and on 24.11 the second waits for ever.
  const auto tried = srun_with({step_on(*most, "--gres=gpu:"), {"--immediate=30", "true"}});
  const bool takes_gres = run_program(tried, environment_for_srun()).status == 0;
  std::vector<std::vector<std::string>> steps;
  steps.reserve(job.nodes.size());
  for (const NodeSpec& node : job.nodes)
    steps.push_back(step_on(node, takes_gres ? "--gres=gpu:" : "--gpus="));
  return steps;
}

class SlurmLauncher final : public Launcher {
 public:
  SlurmLauncher(SlurmJob job, LauncherStatus offered, std::vector<std::string> agent_command)
      : job_(std::move(job)),
        status_(std::move(offered)),
        agent_command_(std::move(agent_command)) {}

  void start(const AgentConnectInfo& connect_info) override {
    FdPair output = make_output_pipe();
    output_ = std::move(output.ours);
    for (const std::vector<std::string>& step : steps_for(job_)) {
      const Fd secret = file_holding(connect_info.secret + "\n");
      steps_.push_back(spawn({.command = srun_with({step, agent_command_, connect_info.arguments}),
                              .environment = environment_for_srun(),
                              .descriptors = {{secret.get(), kStdinFd},
                                              {output.theirs.get(), kStdoutFd},
                                              {output.theirs.get(), kStderrFd}},
                              .new_session = true}));
    }
  }

  LauncherStatus poll(const Demand& /*demand*/) override {
    status_.over = ends_within(0);
    for (std::string more; read_some(output_.get(), more) == ReadResult::data; more.clear())
      keep_tail(status_.said, more);
    require(
        status_.said.find("unrecognized option") == std::string::npos,
        "Stretto needs Slurm 20.11 or newer, and this one lacks an option that it uses. To keep "
        "to one node, pass the address \"local\".\n{}",
        status_.said);
    return status_;
  }

  void stop() override {
    // A step that has lost a node does not end by itself.
    for (const Signal signal : {Signal::terminate, Signal::kill}) {
      if (ends_within(2)) return;
      for (const Pid step : steps_) send_signal(step, signal);
    }
    ends_within(2);
  }

 private:
  bool ends_within(double seconds) {
    for (const double deadline = steady_now() + seconds; true;) {
      std::erase_if(steps_, [](Pid step) { return reap_child(step).has_value(); });
      if (steps_.empty() || steady_now() >= deadline) return steps_.empty();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  SlurmJob job_;
  LauncherStatus status_;
  std::vector<std::string> agent_command_;
  std::vector<Pid> steps_;
  Fd output_;
};

}  // namespace

std::shared_ptr<Launcher> make_slurm_launcher(SlurmJob job, LauncherStatus offered,
                                              std::vector<std::string> agent_command) {
  return std::make_shared<SlurmLauncher>(std::move(job), std::move(offered),
                                         std::move(agent_command));
}

}  // namespace stretto
