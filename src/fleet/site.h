#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fleet/remote_fleet.h"
#include "fleet/slurm_job.h"

namespace stretto {

// Where a run's trials go.
struct Site {
  // As far as they are known beforehand. Without a launcher, this machine alone.
  std::vector<NodeSpec> nodes;
  // Set inside a job, for its time limit, even if the run keeps to this machine.
  std::optional<SlurmJob> job;
  bool uses_srun = false;
  ClusterOptions cluster;
  // Something that the user may not expect.
  std::string remark;

  // Why the request could never be met here, and what to do.
  std::optional<std::string> refusal(const Request& request) const;
  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const;
};

enum class Reach : std::uint8_t {
  // The Slurm job, unless CPUs or GPUs are declared.
  usual,
  this_machine,
  // The Slurm job if there is one, with what is declared on each of its nodes.
  widest,
};

Site find_site(const Declared& declared, Reach reach);

}  // namespace stretto
