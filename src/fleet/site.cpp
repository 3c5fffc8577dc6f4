#include "fleet/site.h"

#include "agent/gpus.h"
#include "core/error.h"
#include "fleet/local_fleet.h"
#include "fleet/slurm_launcher.h"

namespace stretto {

std::optional<std::string> Site::refusal(const Request& request) const {
  if (cluster.launcher) return std::nullopt;
  if (!job) {
    const Cluster machine = cluster_of(nodes);
    const bool lacks_gpus = request.each.units(kGpu) > 0 && machine.total().units(kGpu) == 0;
    return machine.refusal(request, lacks_gpus ? gpu_driver_trouble() : "");
  }
  // Inside a job it is Slurm that must give more: declaring more would give up the other nodes.
  const auto refused =
      cluster_of(nodes).refusal(request, "Ask for fewer: only a trainer's workers span nodes.");
  if (!refused) return std::nullopt;
  return format(
      "{} Or ask Slurm for more than job {} has, with --cpus-per-task, --gpus-per-node or "
      "--gres=gpu:N.{}{}",
      *refused, job->id, remark.empty() ? "" : " ", remark);
}

std::unique_ptr<Fleet> Site::start_fleet(FleetHost host, FleetOptions options) const {
  ClusterOptions remote = cluster;
  if (uses_srun && job) remote.launcher = make_slurm_launcher(*job, nodes, options.agent_command);
  if (!remote.launcher) {
    NodeSpec node = with_chosen_gpus(nodes.at(0), options.worker_environment);
    return make_local_fleet(std::move(host), std::move(options), std::move(node));
  }
  return std::make_unique<RemoteFleet>(std::move(host), std::move(options), std::move(remote));
}

Site find_site(const Declared& declared, Reach reach) {
  Site site;
  try {
    site.job = read_slurm_job();
  } catch (const Error& error) {
    if (reach != Reach::this_machine)
      site.remark =
          format("SLURM_JOB_ID is set, but the run keeps to this machine. {}", error.what());
  }
  if (site.job && reach == Reach::usual && (declared.cpus || declared.gpus)) {
    reach = Reach::this_machine;
    if (site.job->nodes.size() > 1) {
      site.remark = format(
          R"(Slurm job {} has {} nodes, but declaring CPUs or GPUs keeps the run to this machine. Leave them out, or add address="auto" to declare them for each node.)",
          site.job->id, site.job->nodes.size());
    }
  }
  if (!site.job || reach == Reach::this_machine) {
    site.nodes = {probe_node(declared)};
    return site;
  }
  SlurmJob shares = *site.job;
  shares.declare(declared);
  site.uses_srun = !site.job->is_all_here();
  site.nodes = shares.nodes;
  if (!site.uses_srun) {
    const Resources& share = shares.nodes[0].resources;
    // A cluster that does not schedule memory grants none.
    const auto memory =
        share.units(kMemory) > 0 ? std::optional(share.quantity(kMemory)) : std::nullopt;
    site.nodes = {
        probe_node({share.quantity(kCpu), share.quantity(kGpu), memory, declared.custom})};
  }
  return site;
}

}  // namespace stretto
