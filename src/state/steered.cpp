// The part of a run's state that follows from the user's instructions.
#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "space/edit.h"
#include "state/run_state.h"

namespace stretto {

std::string gpu_address(const NodeSpec& node, const std::string& gpu) {
  return format("{}:{}", node.hostname, gpu);
}

const Receipt* RunState::receipt_for(const std::string& id) const {
  const auto found = receipts_.find(id);
  return found == receipts_.end() ? nullptr : &found->second;
}

void RunState::on(const Instructed& fact) {
  receipts_[fact.id] = {fact.refusal};
  if (const auto* given = fact.accepted<TrialInstruction>()) {
    for (const TrialId id : given->trials) set_order(known(id), given->order);
  } else if (const auto* added = fact.accepted<AddInstruction>()) {
    additions_.push_back(addition_for(*added));
    additions_.back().id = fact.id;
    count_addition();
  } else if (const auto* change = fact.accepted<SetInstruction>()) {
    take_settings(changed_by(*change, settings_));
    for (std::uint32_t node = 0; node < cluster_.node_count(); ++node) review_gpus(NodeId{node});
  }
}

void RunState::count_addition() {
  ++added_count_;
  if (search_limit_) ++*search_limit_;
}

Addition RunState::addition_for(const AddInstruction& added) const {
  Addition addition{.space = with_grids_as_choices(settings_.space)};
  if (!added.source) {
    for (const auto& [name, value] : added.values)
      addition.space = with_value(std::move(addition.space), to_text(name), value);
    if (settings_.defined_by_trials)
      addition.space = with_fixed_values(std::move(addition.space), added.values);
    return addition;
  }
  require(index_of(*added.source) < trials_.size(), "There is no trial {}.", id_of(*added.source));
  const Trial& source = trial(*added.source);
  require(!source.checkpoints.empty(),
          "{} has no checkpoint to go on from. To run its config from the start, give its values.",
          id_of(source.id));
  addition.origin = {source.id, source.checkpoints.back().index};
  Value config = source.config_at(source.checkpoints.back().sequence);
  for (const auto& [name, value] : added.values)
    config = config_with_value(settings_.space, std::move(config), to_text(name), value);
  addition.config = std::move(config);
  return addition;
}

void RunState::take_added_trial(Trial& trial, const TrialCreated& fact) {
  trial.is_added = true;
  if (fact.rerun_of) {
    trial.rerun_of = known(*fact.rerun_of).id;
    const auto is_of_same = [&](TrialId id) { return known(id).rerun_of == fact.rerun_of; };
    trial.rerun_round = static_cast<std::uint32_t>(std::ranges::count_if(reruns_, is_of_same));
    reruns_.push_back(trial.id);
    return set_order(trial, Order::run_on);
  }
  // A study adds its trials itself, without an instruction.
  if (additions_.empty()) return count_addition();
  receipts_[additions_.front().id].trial = trial.id;
  additions_.pop_front();
  favoured_.insert(trial.id);
  if (fact.origin) inherit(trial, fact.origin->source, fact.origin->checkpoint);
}

void RunState::set_order(Trial& trial, Order order) {
  if (auto* before = set_of(trial)) before->erase(trial.id);
  trial.order = order;
  if (auto* after = set_of(trial)) after->insert(trial.id);
  trial.is_to_reopen = order == Order::run_on && trial.is_final();
  if (order == Order::run_on && trial.status != TrialStatus::running) trial.stop_order.reset();
  favoured_.erase(trial.id);
  if (order == Order::run_on && !trial.is_final()) favoured_.insert(trial.id);
}

void RunState::review_gpus(NodeId node) {
  const NodeSpec& spec = cluster_.spec(node);
  for (std::uint32_t gpu = 0; gpu < spec.gpu_names.size(); ++gpu)
    cluster_.set_gpu_usable(node, gpu, !is_lent(node, gpu) && !faulty_gpus_.contains({node, gpu}));
}

bool RunState::is_lent(NodeId node, std::uint32_t gpu) const {
  const NodeSpec& spec = cluster_.spec(node);
  return std::ranges::count(settings_.lent_gpus, gpu_address(spec, spec.gpu_names.at(gpu))) > 0;
}

bool RunState::holds_lent_gpu(const Trial& trial) const {
  if (settings_.lent_gpus.empty() || !trial.allocation) return false;
  return std::ranges::any_of(trial.allocation->placement, [&](const RankPlacement& place) {
    return std::ranges::any_of(place.gpus,
                               [&](std::uint32_t gpu) { return is_lent(place.node, gpu); });
  });
}

bool RunState::needs_lent_gpus(const Request& request) const {
  if (settings_.lent_gpus.empty() || cluster_.capacity_for(request) > 0) return false;
  Cluster whole = cluster_;
  for (std::uint32_t index = 0; index < whole.node_count(); ++index) {
    const NodeId node{index};
    for (std::uint32_t gpu = 0; gpu < whole.spec(node).gpu_names.size(); ++gpu)
      whole.set_gpu_usable(node, gpu, !faulty_gpus_.contains({node, gpu}));
  }
  return whole.capacity_for(request) > 0;
}

}  // namespace stretto
