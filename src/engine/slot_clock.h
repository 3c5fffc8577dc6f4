#pragma once

#include "core/by_trial.h"
#include "state/run_state.h"

namespace stretto {

// Accounts for the cluster's time. A trial's share is its part of the cluster: a half if two fit.
class SlotClock {
 public:
  using IdleReason = double SlotTime::*;

  explicit SlotClock(const RunState& run) : run_(run) {}

  // Call it before anything changes.
  void advance(double now);
  void set_idle_reason(IdleReason reason) { idle_reason_ = reason; }
  // The trial now takes `slots` times the request.
  void hold(TrialId trial, const Request& request, double slots = 1);
  // It holds nothing until hold() is called again.
  void suspend(TrialId trial);
  void release(TrialId trial, double busy_seconds);
  // Nodes or GPUs have come or gone, which changes every share.
  void on_cluster_changed();

  SlotTime totals() const;

 private:
  struct Holder {
    double share = 0;
    double slots = 0;
    bool is_suspended = false;

    double held() const { return is_suspended ? 0 : share; }
  };

  const RunState& run_;
  ByTrial<Holder> holders_;
  std::optional<double> now_;
  // The most slots that the cluster has had.
  double slots_ = 0;
  double held_share_ = 0;
  double held_seconds_ = 0;
  double busy_seconds_ = 0;
  IdleReason idle_reason_ = &SlotTime::idle_starting;
  SlotTime totals_;
};

}  // namespace stretto
