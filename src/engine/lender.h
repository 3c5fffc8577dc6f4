#pragma once

#include <functional>
#include <map>

#include "engine/outbox.h"

namespace stretto {

// Serves a trial that starts a trainer of its own. That trainer is a run with its own engine, to
// which this one lends a part of the trial's node, or else parts of any nodes.
class Lender {
 public:
  // `may_come` says whether nodes that could hold a request are still awaited.
  Lender(const RunState& run, Outbox& out, std::function<bool(const Request&)> may_come)
      : run_(run), out_(out), may_come_(std::move(may_come)) {}

  void on_borrow(const Trial& trial, const Request& request);
  // Returns false if some trial still waits. Nothing else may start then, or its turn might never
  // come.
  bool grant_loans();
  // Passes it on to each node that the trial has borrowed from.
  void on(const StartAgent& asked);
  // A trial that has borrowed from the node starts again, and its trainer resumes.
  void on_node_lost(NodeId node);
  bool has_borrowed(TrialId trial) const { return loans_.contains(trial); }
  void on_ended(const Trial& trial);

 private:
  // What a trial's latest trainer needs, and has been given.
  struct Loan {
    Request workers;
    // The trial is told this once it has its own resources again.
    std::string refusal;
    // It is empty unless the trainer needs agents of its own.
    std::map<NodeId, NodeSpec> parts;
  };

  void wait_for(const Trial& trial, Request request);
  bool grant(const Trial& trial);
  Placement find_on_own_node(const Trial& trial) const;
  void lend_own_node(const Trial& trial);
  void lend_parts(const Trial& trial);

  const RunState& run_;
  Outbox& out_;
  std::function<bool(const Request&)> may_come_;
  std::map<TrialId, Loan> loans_;
};

}  // namespace stretto
