// The Slurm job that this process is in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/probe.h"

namespace stretto {

struct SlurmJob {
  std::string id;
  // With the job's share of each.
  std::vector<NodeSpec> nodes;
  // Unix seconds; none without a time limit.
  std::optional<double> ends_at;
  double starts_at = 0;

  // Early enough before the limit for a clean stop.
  std::optional<double> stop_at() const;
  // Whether this process already has all that the job has, so that no agent needs srun.
  bool is_all_here() const;
  // Replaces each node's amounts by those that are given.
  void declare(const Declared& declared);
};

// None outside a job. Throws an Error of kind `system` if Slurm does not know the job.
std::optional<SlurmJob> read_slurm_job();
// From what `scontrol --details show job` prints with SLURM_TIME_FORMAT=%s.
SlurmJob parse_slurm_job(std::string id, std::string_view listing);
// "node[1-2,07],gpu1" gives node1, node2, node07 and gpu1.
std::vector<std::string> expand_hostlist(std::string_view list);

// Whether this is one of several tasks of an srun, and not the first.
bool is_extra_slurm_task();
// Names the job for all of its restarts; empty outside one.
std::string slurm_job_key();
bool slurm_job_was_requeued();
// Returns what Slurm said if it refused.
std::optional<std::string> requeue_slurm_job(const SlurmJob& job);

}  // namespace stretto
