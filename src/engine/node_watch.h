#pragma once

#include "diagnose/gpu_health.h"
#include "diagnose/node_health.h"
#include "engine/outbox.h"

namespace stretto {

// Sets aside the nodes and GPUs that fail trials, and runs those trials again.
class NodeWatch {
 public:
  NodeWatch(const RunState& run, Outbox& out) : run_(run), out_(out), nodes_(run), gpus_(run) {}

  void observe(const Entry& entry) {
    nodes_.observe(entry);
    gpus_.observe(entry);
  }
  void on(const GpusOccupied& occupied);
  // Acts on what has been observed, unless the run is stopping.
  void review();

 private:
  void set_aside(const NodeHealth::BadNode& bad);
  void follow(const GpuHealth::Advice& advice);

  const RunState& run_;
  Outbox& out_;
  NodeHealth nodes_;
  GpuHealth gpus_;
};

}  // namespace stretto
