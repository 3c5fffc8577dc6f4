// Where a run's trials go: this machine, a Slurm job or a Ray cluster.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/probe.h"
#include "fleet/fleet.h"
#include "fleet/launcher.h"

namespace stretto {

// The job of a batch system that the driver runs in.
struct BatchJob {
  // "Slurm job 12".
  std::string name;
  // It stays the same when the job is requeued, and can be part of a file's name.
  std::string key;
  bool was_requeued = false;
  // The job has started the driver several times, and another of those drives the run.
  bool is_extra_task = false;
  // When a run must stop to end cleanly before the job's time limit, in Unix seconds.
  std::optional<double> stop_at;
};

class Platform {
 public:
  virtual ~Platform() = default;

  // Empty if they are known only once the run has started.
  virtual std::vector<NodeSpec> nodes() const = 0;
  virtual bool spans_machines() const = 0;
  // Why the request could never be met here, and what to do.
  virtual std::optional<std::string> refusal(const Request& request) const = 0;
  virtual std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const = 0;
  // Says so if the trials do not go where the user may expect.
  virtual std::string warning() const { return ""; }
  // Empty unless the trials go to a Ray cluster.
  virtual std::string ray_address() const { return ""; }

  virtual std::optional<BatchJob> job() const { return std::nullopt; }
  // An extra task calls it before it exits. It is an agent of the driver's, if that needs any.
  virtual void serve_as_extra_task(const std::vector<std::string>& /*agent_command*/) const {}
  // Asks again for the job's `stop_at`, since a limit can be raised. It may be slow, or throw.
  virtual std::optional<double> read_stop_time() const { return std::nullopt; }
  // Requeues a job that has run out of time, if the user wants that. Returns why it failed.
  virtual std::optional<std::string> requeue() const { return std::nullopt; }

  // A trial has borrowed it from its own run, for a trainer.
  bool is_lent = false;
};

struct PlatformOptions {
  // "local", "auto", "ray", a Ray cluster's HOST:PORT, or empty.
  std::string address;
  Declared declared;
  NodeTimeouts timeouts;
  // The front end's way to Ray. It is called for each run.
  std::function<std::shared_ptr<Launcher>(const std::string& address)> make_ray_launcher;
};

// Throws an Error of kind `invalid` for options that cannot work.
std::shared_ptr<Platform> find_platform(const PlatformOptions& given);
// This machine, or the given part of it.
std::shared_ptr<Platform> make_local_platform(NodeSpec node, std::string warning = "");

}  // namespace stretto
