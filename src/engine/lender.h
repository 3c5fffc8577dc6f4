#pragma once

#include <map>

#include "engine/outbox.h"

namespace stretto {

// Serves a trial that starts a trainer of its own. That trainer is a run with its own engine, to
// which this one lends a part of the trial's node.
class Lender {
 public:
  Lender(const RunState& run, Outbox& out) : run_(run), out_(out) {}

  void on_borrow(const Trial& trial, const Request& request);
  // Returns false if some trial still waits. Nothing else may start then, or its turn might never
  // come.
  bool grant_loans();
  bool has_borrowed(TrialId trial) const { return needs_.contains(trial); }
  void on_ended(TrialId trial) { needs_.erase(trial); }

 private:
  void lend(const Trial& trial);

  const RunState& run_;
  Outbox& out_;
  // What each trial's latest trainer needs.
  std::map<TrialId, Resources> needs_;
};

}  // namespace stretto
