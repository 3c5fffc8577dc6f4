#include "fleet/slurm_platform.h"

#include <algorithm>

#include "agent/gpus.h"
#include "core/error.h"
#include "fleet/remote_fleet.h"
#include "fleet/slurm_job.h"
#include "fleet/slurm_launcher.h"
#include "fleet/task_launcher.h"
#include "os/process.h"

namespace stretto {
namespace {

// Whether this process already has all that the job has, so that no agent needs srun.
bool is_all_here(const SlurmJob& job) {
  return job.nodes.size() == 1 && get_env("SLURMD_NODENAME") == job.nodes[0].hostname &&
         slurm_number("SLURM_STEP_NUM_TASKS") <= 1 &&
         assigned_gpus().size() >= job.nodes[0].gpu_names.size();
}

// A cluster that does not schedule memory grants none, and then a node has what is found there.
Declared share_of(const NodeSpec& node, Declared declared) {
  const Resources& granted = node.resources;
  if (!declared.cpus) declared.cpus = granted.quantity(kCpu);
  if (!declared.gpus) declared.gpus = granted.quantity(kGpu);
  if (!declared.memory_bytes && granted.units(kMemory) > 0)
    declared.memory_bytes = granted.quantity(kMemory);
  return declared;
}

// Until a node's agent has said how much memory it has, this machine's stands in.
LauncherStatus offers_in(const SlurmJob& job, const Declared& declared) {
  LauncherStatus status;
  const double memory_here = probe_node({.gpus = 0}).resources.quantity(kMemory);
  for (const NodeSpec& node : job.nodes) {
    const Declared share = share_of(node, declared);
    if (!share.memory_bytes) status.estimated = {std::string(kMemory)};
    NamedQuantities quantities = share.custom;
    quantities.emplace_back(kCpu, share.cpus.value_or(0));
    quantities.emplace_back(kGpu, share.gpus.value_or(0));
    quantities.emplace_back(kMemory, share.memory_bytes.value_or(memory_here));
    status.offers.push_back(node_with(node.hostname, quantities));
  }
  return status;
}

class SlurmPlatform final : public Platform {
 public:
  SlurmPlatform(const PlatformOptions& options, std::shared_ptr<Platform> chosen)
      : timeouts_(options.timeouts), other_(std::move(chosen)) {
    const Declared& declared = options.declared;
    const bool keeps_here = options.address.empty() && (declared.cpus || declared.gpus);
    is_extra_task_ = !other_ && !keeps_here && slurm_number("SLURM_STEP_NUM_TASKS") > 1 &&
                     slurm_number("SLURM_PROCID") > 0;
    if (!other_ && !keeps_here && slurm_number("SLURM_STEP_NUM_NODES") > 1 &&
        !find_program("srun")) {
      use_tasks_as_agents(declared);
      return;
    }
    try {
      job_ = read_slurm_job(job_.id);
    } catch (const Error& error) {
      if (other_) return;
      other_ = make_local_platform(
          probe_node(declared),
          format("SLURM_JOB_ID is set, but the run keeps to this machine. {}", error.what()));
    }
    if (other_) return;
    if (keeps_here) {
      other_ = make_local_platform(probe_node(declared), unused_nodes_warning());
    } else if (is_all_here(job_)) {
      other_ = make_local_platform(probe_node(share_of(job_.nodes[0], declared)));
    } else {
      offered_ = offers_in(job_, declared);
    }
  }

  std::vector<NodeSpec> nodes() const override {
    return other_ ? other_->nodes() : offered_.offers;
  }
  bool spans_machines() const override { return !other_ || other_->spans_machines(); }
  std::string warning() const override {
    if (other_) return other_->warning();
    if (!tasks_are_agents_ || slurm_number("SLURM_STEP_NUM_TASKS") == job_.nodes.size()) return "";
    return "There is no srun here, so the run has only what one task has on each node. Start the "
           "script with --ntasks-per-node=1.";
  }
  std::string ray_address() const override { return other_ ? other_->ray_address() : ""; }

  // Inside a job it is Slurm that must give more: declaring more would give up the other nodes.
  std::optional<std::string> refusal(const Request& request) const override {
    if (other_ && (other_->spans_machines() || job_.nodes.empty())) return other_->refusal(request);
    const auto refused =
        cluster_of(nodes()).refusal(request, "Ask for fewer: only a trainer's workers span nodes.");
    if (!refused) return std::nullopt;
    return format(
        "{} Or ask Slurm for more than job {} has, with --cpus-per-task, --gpus-per-node or "
        "--gres=gpu:N.{}{}",
        *refused, job_.id, warning().empty() ? "" : " ", warning());
  }

  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const override {
    if (other_) return other_->start_fleet(std::move(host), std::move(options));
    auto launcher = tasks_are_agents_ ? make_task_launcher(offered_, options.agent_command)
                                      : make_slurm_launcher(job_, offered_, options.agent_command);
    return std::make_unique<RemoteFleet>(std::move(host), std::move(options), name(),
                                         std::move(launcher), timeouts_);
  }

  std::optional<BatchJob> job() const override {
    return BatchJob{
        .name = name(),
        .key = format("{}-{}", get_env("SLURM_CLUSTER_NAME").value_or("slurm"), job_.id),
        .was_requeued = slurm_number("SLURM_RESTART_COUNT") > 0,
        .is_extra_task = is_extra_task_,
        .stop_at = job_.stop_at()};
  }

  void serve_as_extra_task(const std::vector<std::string>& agent_command) const override {
    if (tasks_are_agents_ && slurm_number("SLURM_LOCALID") == 0)
      serve_first_task(agent_command, timeouts_.wait_s);
  }

  std::optional<double> read_stop_time() const override {
    return read_slurm_job(job_.id).stop_at();
  }

  std::optional<std::string> requeue() const override {
    if (!get_env("STRETTO_REQUEUE")) return std::nullopt;
    const Completed asked = run_program({"scontrol", "requeue", job_.id}, current_environment());
    if (asked.status == 0) return std::nullopt;
    return "Slurm did not requeue the job: " + asked.output;
  }

 private:
  std::string name() const { return "Slurm job " + job_.id; }

  void use_tasks_as_agents(const Declared& declared) {
    tasks_are_agents_ = true;
    job_ = slurm_step_from_variables(job_.id, assigned_gpus().size());
    offered_ = offers_in(job_, declared);
    if (!declared.gpus) offered_.estimated.emplace_back(kGpu);
    if (!is_extra_task_) lead_tasks();
  }

  std::string unused_nodes_warning() const {
    if (job_.nodes.size() == 1) return "";
    return format(
        R"({} has {} nodes, but declaring CPUs or GPUs keeps the run to this machine. Leave them out, or add {} to declare them for each node.)",
        name(), job_.nodes.size(), setting_name("address", R"("auto")"));
  }

  // It has no nodes if Slurm could not be asked.
  SlurmJob job_{.id = get_env("SLURM_JOB_ID").value_or("")};
  NodeTimeouts timeouts_;
  bool is_extra_task_ = false;
  bool tasks_are_agents_ = false;
  // Where the trials go if srun starts no agents.
  std::shared_ptr<Platform> other_;
  LauncherStatus offered_;
};

}  // namespace

bool is_in_slurm_job() { return get_env("SLURM_JOB_ID").has_value(); }

std::shared_ptr<Platform> make_slurm_platform(const PlatformOptions& options,
                                              std::shared_ptr<Platform> chosen) {
  return std::make_shared<SlurmPlatform>(options, std::move(chosen));
}

}  // namespace stretto
