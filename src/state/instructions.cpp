#include "state/instructions.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/overloaded.h"
#include "core/registry.h"
#include "space/domain_text.h"
#include "state/ranking.h"

namespace stretto {
namespace {

std::string words_for(const RunState& run, const TrialInstruction& given) {
  std::vector<std::string> ids;
  ids.reserve(given.trials.size());
  for (const TrialId trial : given.trials) ids.push_back(run.id_of(trial));
  const char* verb = given.order == Order::stop ? "stop" : "continue";
  return format("{} {}", given.order == Order::hold ? "pause" : verb, join_some(ids, 5));
}

std::string words_for(const RunState& run, const AddInstruction& given) {
  std::vector<std::string> values;
  for (const auto& [name, value] : given.values)
    values.push_back(format("{}={}", to_text(name), brief_text(value)));
  return format("add a trial{}{}{}", given.source ? " from " + run.id_of(*given.source) : "",
                values.empty() ? "" : " with ", join(values, ", "));
}

std::string words_for(const RunState& run, const SetInstruction& given) {
  std::vector<std::string> parts;
  for (const auto& [id, value] : given.settings) {
    parts.push_back(format("{}={}", run.settings().name_of(to_text(id)),
                           value.number() == -1 ? "no limit" : brief_text(value)));
  }
  for (const auto& [name, domain] : given.domains)
    parts.push_back(format("{}={}", name, describe(domain)));
  if (const auto& lent = given.lent_gpus)
    parts.push_back(lent->empty() ? "all GPUs in use" : "GPUs not in use: " + join_some(*lent, 8));
  return "set " + join(parts, ", ");
}

std::string words_for(const RunState& /*run*/, const StopInstruction& /*given*/) {
  return "stop the run";
}

}  // namespace

std::string describe(const RunState& run, const Instruction& instruction) {
  return std::visit([&](const auto& given) { return words_for(run, given); }, instruction);
}

const Trial& trial_named(const RunState& run, const std::string& name) {
  if (const Trial* best = name == "best" ? trial_with_best_report(run) : nullptr) return *best;
  require(!run.trials().empty(), "The run has no trials yet.");
  const Value number = parse_number(name.substr(name.rfind('_') + 1)).value_or(Value());
  if (const auto* index = number.as<std::int64_t>();
      index != nullptr && *index >= 0 && *index < std::ssize(run.trials())) {
    const Trial& trial = run.trial(static_cast<TrialId>(*index));
    if (name == run.id_of(trial.id) || name == std::to_string(*index)) return trial;
  }
  fail(ErrorKind::invalid, "There is no trial '{}'. The run has {} to {}, or 0 to {} for short.",
       cut(name, 80), run.id_of(TrialId{0}), run.id_of(run.trials().back().id),
       run.trials().size() - 1);
}

std::vector<std::string> gpus_other_than(const RunState& run,
                                         const std::vector<std::string>& used) {
  const Cluster& cluster = run.cluster();
  std::set<std::string> lent;
  std::set<std::string> known;
  for (std::uint32_t node = 0; node < cluster.node_count(); ++node) {
    const NodeSpec& spec = cluster.spec(NodeId{node});
    for (const std::string& name : spec.gpu_names) {
      const std::string whole = gpu_address(spec, name);
      known.insert({name, whole});
      if (std::ranges::count(used, name) + std::ranges::count(used, whole) == 0) lent.insert(whole);
    }
  }
  require(!known.empty(), "The run has no GPUs.");
  for (const std::string& name : used) {
    if (!known.contains(name)) fail_unknown("GPU", name, {known.begin(), known.end()});
  }
  return {lent.begin(), lent.end()};
}

}  // namespace stretto
