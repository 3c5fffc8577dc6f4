#include "engine/lender.h"

#include <algorithm>

#include "core/text.h"

namespace stretto {
namespace {

// Its process stays where it is, and would go on using a GPU, memory or a licence that it gave
// back.
bool may_borrow_elsewhere(const Trial& trial) {
  return std::ranges::all_of(trial.granted().each.amounts,
                             [](const Amount& amount) { return amount.name == kCpu; });
}

// The trainer's own engine takes each GPU that it is given for a whole one.
Request with_whole_gpus(Request workers) {
  workers.each = Request{workers.each}.total();
  return workers;
}

// `places` name the GPUs, of which it takes as many as `resources` has.
NodeSpec part_of(const NodeSpec& whole, Resources resources, const Placement& places) {
  NodeSpec part{whole.hostname, whole.address, std::move(resources)};
  for (Amount& amount : part.resources.amounts) {
    if (amount.name != kGpu) continue;
    for (const RankPlacement& place : places) {
      for (const std::uint32_t gpu : place.gpus) {
        if (std::ssize(part.gpu_names) * kWhole < amount.units)
          part.gpu_names.push_back(whole.gpu_names.at(gpu));
      }
    }
    amount.units = std::ssize(part.gpu_names) * kWhole;
  }
  return part;
}

}  // namespace

void Lender::on_borrow(const Trial& trial, const Request& request) {
  if (trial.awaits_loan()) return;
  on_ended(trial);
  const bool is_at_home = !trial.allocation->request().is_gang();
  const auto has_enough = [&](const Request& workers) {
    return is_at_home && covers(trial.allocation->each, workers.total());
  };
  // A trainer with a range of workers gets as many as the trial's own resources cover.
  std::uint32_t size = request.most_size();
  while (size > request.ranks && !has_enough(request.at(size))) --size;
  const Request& workers = loans_[trial.id].workers = request.at(size);

  Cluster own_node;
  own_node.add_node(run_.cluster().spec(trial.node()));
  auto refusal = own_node.refusal(request);
  if (!refusal) {
    // The trial's own process sleeps while its workers run, so the two share their resources.
    return has_enough(workers)
               ? lend_own_node(trial)
               : wait_for(trial, {larger_of(trial.granted().each, workers.total())});
  }
  if (may_borrow_elsewhere(trial)) return wait_for(trial, with_whole_gpus(workers));
  if (!run_.cluster().refusal(request)) {
    refusal = format(
        "The trainer's {} need other nodes than the trial's. A trial that holds more than CPUs "
        "keeps to its node, and this one holds {}. Ask for those in the ScalingConfig alone.",
        describe(workers), describe(trial.granted().each));
  }
  out_.send(trial, Lent{.attempt = trial.attempt(),
                        .refusal = spell_settings(*refusal, Spelling::python)});
}

void Lender::wait_for(const Trial& trial, Request request) {
  out_.record(
      Allocated{.trial = trial.id, .request = std::move(request), .cause = Allocated::Cause::loan});
}

bool Lender::grant_loans() {
  while (!run_.borrowers().empty()) {
    if (!grant(run_.trial(run_.borrowers().front()))) return false;
  }
  return true;
}

// Returns false if the trial has to go on waiting.
bool Lender::grant(const Trial& trial) {
  Loan& loan = loans_.at(trial.id);
  const Cluster& cluster = run_.cluster();
  const Request awaited = trial.allocation->request();
  const auto record = [&](const Request& request, Placement placement) {
    out_.record(Allocated{.trial = trial.id,
                          .request = request,
                          .placement = std::move(placement),
                          .cause = Allocated::Cause::loan});
  };
  // At home the workers fork from a Python that has done its imports.
  if (Placement place = awaited.is_gang() ? Placement{} : find_on_own_node(trial); !place.empty()) {
    record(awaited, std::move(place));
    lend_own_node(trial);
    return true;
  }
  if (!loan.refusal.empty() || !may_borrow_elsewhere(trial)) return false;
  const Request workers = with_whole_gpus(loan.workers);
  const auto is_elsewhere = [&](const RankPlacement& rank) { return rank.node != trial.node(); };
  if (Placement places = cluster.find(workers); std::ranges::any_of(places, is_elsewhere)) {
    record(workers, std::move(places));
    lend_parts(trial);
    return true;
  }
  const auto refusal = awaited.is_gang() ? cluster.refusal(awaited) : std::nullopt;
  if (!refusal || may_come_(awaited)) return false;
  loan.refusal = spell_settings(*refusal, Spelling::python);
  wait_for(trial, {trial.granted().each});
  return true;
}

Placement Lender::find_on_own_node(const Trial& trial) const {
  const Cluster& cluster = run_.cluster();
  // Its process still sees the GPUs that it started with, and may have memory on them.
  std::vector<std::uint32_t> own = trial.placement.at(0).gpus;
  std::erase_if(own, [&](std::uint32_t gpu) { return !cluster.is_gpu_usable(trial.node(), gpu); });
  return cluster.find_on(trial.node(), trial.allocation->each, own);
}

void Lender::lend_own_node(const Trial& trial) {
  const Loan& loan = loans_.at(trial.id);
  const NodeSpec& whole = run_.cluster().spec(trial.node());
  out_.send(trial, Lent{trial.attempt(),
                        {part_of(whole, loan.workers.total(), trial.allocation->placement)},
                        loan.refusal});
}

void Lender::lend_parts(const Trial& trial) {
  std::map<NodeId, Placement> by_node;
  for (const RankPlacement& place : trial.allocation->placement)
    by_node[place.node].push_back(place);
  Lent lent{.attempt = trial.attempt(), .needs_agents = true};
  for (const auto& [node, places] : by_node) {
    const Request share{trial.allocation->each, static_cast<std::uint32_t>(places.size())};
    NodeSpec part = part_of(run_.cluster().spec(node), share.total(), places);
    // Agents are told apart by this name, and nodes may share a host.
    append(part.hostname, " ({})", index_of(node));
    lent.parts.push_back(loans_.at(trial.id).parts[node] = std::move(part));
  }
  out_.send(trial, std::move(lent));
}

void Lender::on(const StartAgent& asked) {
  if (!has_borrowed(asked.attempt.trial)) return;
  for (const auto& [node, part] : loans_.at(asked.attempt.trial).parts) {
    StartAgent order = asked;
    order.arguments.push_back(part.hostname);
    order.gpu_names = part.gpu_names;
    out_.command(Send{node, std::move(order)});
  }
}

void Lender::on_node_lost(NodeId node) {
  for (const auto& [trial, loan] : loans_) {
    if (loan.parts.contains(node)) out_.kill(run_.trial(trial));
  }
}

void Lender::on_ended(const Trial& trial) {
  const auto loan = loans_.extract(trial.id);
  if (!loan) return;
  for (const auto& [node, part] : loan.mapped().parts)
    out_.command(Send{node, EndAgent{trial.attempt()}});
}

}  // namespace stretto
