#include "engine/lender.h"

namespace stretto {

void Lender::on_borrow(const Trial& trial, const Request& request) {
  if (trial.awaits_loan()) return;
  // A trainer with a range of workers gets as many as the trial's own resources cover.
  std::uint32_t size = request.most_size();
  while (size > request.ranks && !covers(trial.allocation->each, request.at(size).total())) --size;
  const Resources& needs = needs_[trial.id] = request.at(size).total();
  Cluster own_node;
  own_node.add_node(run_.cluster().spec(trial.node()));
  if (auto refusal = own_node.refusal(request)) {
    out_.send(trial, Lent{.attempt = trial.attempt(),
                          .refusal = spell_settings(*refusal, Spelling::python)});
  } else if (covers(trial.allocation->each, needs)) {
    lend(trial);
  } else {
    // The trial's own process sleeps while its workers run, so the two share their resources.
    out_.record(Allocated{.trial = trial.id,
                          .request = {larger_of(trial.granted().each, needs)},
                          .cause = Allocated::Cause::loan});
  }
}

bool Lender::grant_loans() {
  while (!run_.borrowers().empty()) {
    const Trial& trial = run_.trial(run_.borrowers().front());
    const Cluster& cluster = run_.cluster();
    // Its process still sees the GPUs that it started with, and may have memory on them.
    std::vector<std::uint32_t> own = trial.placement.at(0).gpus;
    std::erase_if(own,
                  [&](std::uint32_t gpu) { return !cluster.is_gpu_usable(trial.node(), gpu); });
    Placement placement = cluster.find_on(trial.node(), trial.allocation->each, own);
    if (placement.empty()) return false;
    out_.record(Allocated{.trial = trial.id,
                          .request = {trial.allocation->each},
                          .placement = std::move(placement),
                          .cause = Allocated::Cause::loan});
    lend(trial);
  }
  return true;
}

void Lender::lend(const Trial& trial) {
  const NodeSpec& whole = run_.cluster().spec(trial.node());
  NodeSpec part{whole.hostname, whole.address, needs_.at(trial.id)};
  for (Amount& amount : part.resources.amounts) {
    if (amount.name != kGpu) continue;
    for (const std::uint32_t gpu : trial.allocation->placement.at(0).gpus) {
      if (std::ssize(part.gpu_names) * kWhole < amount.units)
        part.gpu_names.push_back(whole.gpu_names.at(gpu));
    }
    amount.units = std::ssize(part.gpu_names) * kWhole;
  }
  out_.send(trial, Lent{trial.attempt(), std::move(part)});
}

}  // namespace stretto
