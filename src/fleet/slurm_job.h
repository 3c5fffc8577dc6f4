// What Slurm says of the job that this process is in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "place/cluster.h"

namespace stretto {

struct SlurmJob {
  std::string id;
  // Each has the resources that the job was given on it.
  std::vector<NodeSpec> nodes;
  // Unix seconds; none without a time limit.
  std::optional<double> ends_at;
  double starts_at = 0;
  // Its GPUs are those of which it has shards.
  bool has_shards = false;

  // Early enough before the limit for a clean stop.
  std::optional<double> stop_at() const;
};

// Throws an Error of kind `system` if Slurm does not know the job.
SlurmJob read_slurm_job(const std::string& id);
// What Slurm's variables say that the first task on each node of this step has. They tell only this
// task's GPUs, which stand in for the others'.
SlurmJob slurm_step_from_variables(std::string id, std::size_t gpus);
// Reads what `scontrol --details show job` prints with SLURM_TIME_FORMAT=%s.
SlurmJob parse_slurm_job(std::string id, std::string_view listing);
// "node[1-2,07],gpu1" gives node1, node2, node07 and gpu1.
std::vector<std::string> expand_hostlist(std::string_view list);
// The number in one of Slurm's variables; 0 if it is not set.
std::uint64_t slurm_number(const char* variable);

}  // namespace stretto
