// The engine's part when a trial starts a trainer of its own. That trainer is a run with its own
// engine, to which this one lends a part of the trial's node.
#include "engine/engine.h"

namespace stretto {

void Engine::on_borrow(const Borrow& borrow, Attempt& attempt) {
  const Trial& trial = state().trial(borrow.attempt.trial);
  if (trial.awaits_loan()) return;
  // Workers with a range get what the trial holds.
  std::uint32_t size = borrow.request.most_size();
  while (size > borrow.request.ranks && !covers(trial.held(), borrow.request.at(size).total()))
    --size;
  attempt.lends = borrow.request.at(size).total();
  Cluster own_node;
  own_node.add_node(state().cluster().spec(trial.node()));
  if (auto refusal = own_node.refusal(borrow.request)) {
    send(trial, Lent{.attempt = borrow.attempt, .refusal = *std::move(refusal)});
  } else if (covers(trial.held(), attempt.lends)) {
    lend(trial, attempt);
  } else {
    // The trial's own process sleeps while its workers run, so the two share.
    record(Borrowed{trial.id, larger_of(trial.granted().each, attempt.lends)});
  }
}

// False if some trial still waits. Nothing new starts then, or its turn might never come.
bool Engine::grant_loans() {
  while (!state().borrowers().empty()) {
    const Trial& trial = state().trial(state().borrowers().front());
    const Cluster& cluster = state().cluster();
    // Its process still sees the GPUs that it started with, and may have memory on them.
    std::vector<std::uint32_t> own = trial.placement.at(0).gpus;
    std::erase_if(own,
                  [&](std::uint32_t gpu) { return !cluster.is_gpu_usable(trial.node(), gpu); });
    Placement placement = cluster.find_on(trial.node(), trial.held(), own);
    if (placement.empty()) return false;
    record(Borrowed{trial.id, trial.held(), std::move(placement)});
    Attempt& attempt = attempts_.at(trial.id);
    attempt.pace.last_heard = now_;
    take_share(attempt, {trial.held()});
    lend(trial, attempt);
  }
  return true;
}

void Engine::lend(const Trial& trial, const Attempt& attempt) {
  const NodeSpec& whole = state().cluster().spec(trial.node());
  NodeSpec part{whole.hostname, whole.address, attempt.lends};
  for (Amount& amount : part.resources.amounts) {
    if (amount.name != kGpu) continue;
    for (const std::uint32_t gpu : trial.seats().at(0).gpus) {
      if (std::ssize(part.gpu_names) * kWhole < amount.units)
        part.gpu_names.push_back(whole.gpu_names.at(gpu));
    }
    amount.units = std::ssize(part.gpu_names) * kWhole;
  }
  send(trial, Lent{trial.attempt(), std::move(part)});
}

}  // namespace stretto
