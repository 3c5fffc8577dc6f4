#include "agent/environment.h"

#include <algorithm>
#include <array>

#include "agent/gpus.h"
#include "core/text.h"
#include "os/process.h"
#include "os/variables.h"
#include "wire/nested_server.h"

namespace stretto {
namespace {

// With these, Lightning and torch take a trial for one rank of the job that started the driver.
constexpr std::array<std::string_view, 23> kTaskVariablePrefixes = {
    "MASTER_ADDR=",
    "MASTER_PORT=",
    "SLURM_NTASKS",
    "SLURM_NPROCS=",
    "SLURM_PROCID=",
    "SLURM_LOCALID=",
    "SLURM_NODEID=",
    "SLURM_GTIDS=",
    "SLURM_TASK",
    "SLURM_STEP",
    "SLURM_SRUN_",
    "SLURM_CPU_BIND",
    "SLURM_CPUS_PER_TASK=",
    "SRUN_",
    "PMI_",
    "PMIX_",
    "TORCHELASTIC_",
    "RANK=",
    "LOCAL_RANK=",
    "NODE_RANK=",
    "GROUP_RANK=",
    "WORLD_SIZE=",
    "LOCAL_WORLD_SIZE=",
};

}  // namespace

int enclosing_runs() { return std::stoi(get_env("STRETTO_DEPTH").value_or("0")); }

std::uint32_t default_threads(const Resources& request) {
  return static_cast<std::uint32_t>(std::max<std::int64_t>(request.units(kCpu) / kWhole, 1));
}

WorkerEnvironment::WorkerEnvironment(const Setup& setup, std::vector<std::string> inherited)
    : variables_(std::move(inherited)), stack_file_(setup.scratch + "/stacks") {
  std::erase_if(variables_, [](const std::string& variable) {
    return std::ranges::any_of(kTaskVariablePrefixes, [&](std::string_view prefix) {
      return variable.starts_with(prefix);
    });
  });
  const auto has = [this](std::string_view name) {
    return find_variable(variables_, name).has_value();
  };
  const auto set = [this](const std::string& entry) { set_variable(variables_, entry); };
  std::ranges::for_each(setup.environment, set);
  user_chose_threads_ = has("OMP_NUM_THREADS");
  user_chose_gpus_ = chosen_gpus(setup.environment).has_value();
  // GPUs are numbered as NVML and nvidia-smi do it, and CUDA's own default is the fastest first.
  if (!has("CUDA_VISIBLE_DEVICES") && !has("CUDA_DEVICE_ORDER"))
    set("CUDA_DEVICE_ORDER=PCI_BUS_ID");
  if (!user_chose_threads_) set(format("OMP_NUM_THREADS={}", threads_for(setup.usual_request)));
  // Otherwise torch.cuda.is_available() starts CUDA, after which no fork can use it.
  if (!has("PYTORCH_NVML_BASED_CUDA_CHECK")) set("PYTORCH_NVML_BASED_CUDA_CHECK=1");
  // A run inside a trial shares the outer run's cache.
  if (setup.worker_command.at(0) != kNestedServer) set("STRETTO_CACHE_SERVER=" + setup.scratch);
  set(format("STRETTO_DEPTH={}", enclosing_runs() + 1));
  set("STRETTO_SCRATCH=" + setup.scratch);
  set("STRETTO_STACK_FILE=" + stack_file_);
}

std::uint32_t WorkerEnvironment::threads_for(const Resources& request) const {
  return user_chose_threads_ ? 0 : default_threads(request);
}

std::vector<std::string> WorkerEnvironment::for_another_agent(
    const std::vector<std::string>& changes) const {
  std::vector<std::string> changed = variables_;
  unset_variable(changed, "STRETTO_STAND_IN");
  if (!user_chose_threads_) unset_variable(changed, "OMP_NUM_THREADS");
  for (const std::string& variable : changes) set_variable(changed, variable);
  return changed;
}

}  // namespace stretto
