#include "engine/steering.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "engine/validate.h"

namespace stretto {
namespace {

void check_given(const RunState& run, const TrialInstruction& given, bool is_live) {
  require(!given.trials.empty() && given.order != Order::none, "Name at least one trial.");
  for (const TrialId id : given.trials) {
    require(index_of(id) < run.trials().size(), "There is no trial {}.", run.id_of(id));
    const Trial& trial = run.trial(id);
    require(!trial.completed(), "{} has run to its end. To train it further, add a trial from it.",
            run.id_of(id));
    if (given.order == Order::run_on) continue;
    // A resume with more time or more trials takes these up again.
    const bool may_reopen = trial.stop_reason == StopReason::time_budget ||
                            trial.stop_reason == StopReason::not_promoted || trial.is_to_reopen;
    require(!trial.is_final() || may_reopen, "{} has already ended: {}.", run.id_of(id),
            trial.failure ? "it failed" : name_of(trial.stop_reason));
    if (given.order != Order::hold || !is_live || trial.status != TrialStatus::running) continue;
    const bool has_loadable =
        std::ranges::any_of(trial.checkpoints, &KeptCheckpoint::would_be_loaded);
    require(!trial.last || trial.last->can_wait() || has_loadable,
            "{} cannot pause without losing its work: its process cannot be suspended, and it has "
            "saved no checkpoint that it would load. It can be stopped.",
            run.id_of(id));
  }
}

void check_given(const RunState& run, const AddInstruction& given, bool /*is_live*/) {
  run.addition_for(given);
}

void check_given(const RunState& run, const SetInstruction& given, bool /*is_live*/) {
  require(!given.settings.empty() || !given.domains.empty() || given.lent_gpus,
          "Name something to change.");
  const Settings& before = run.settings();
  const Settings after = changed_by(given, before);
  require(given.domains.empty() || before.searcher.name != kFrontendAlgorithm,
          "This run's searcher is a Python object of your own, which was given its space at the "
          "start and cannot take another.");
  require(given.domains.empty() || !before.defined_by_trials,
          "This run's trials ask for their own ranges. Change those in the objective.");
  require(given.domains.empty() || !scheduler_kind(before).clones,
          "Population based training draws new values from its mutations and not from the space, "
          "so a new domain would have no effect.");
  validate(after);
  const std::uint64_t drawn = run.trials_asked_for() - run.added_count();
  require(
      after.num_samples == before.num_samples || after.planned_trials().value_or(drawn) >= drawn,
      "{} is the total for the whole run, which already has {}.", setting_name("num_samples"),
      count_of(static_cast<double>(drawn), "trial"));
  const double elapsed = run.elapsed(run.latest_time());
  require(
      after.time_budget_s == before.time_budget_s || after.time_budget_s.value_or(kNever) > elapsed,
      "{} is the total for the whole run, which has already taken {}. To end the run now, stop "
      "it.",
      setting_name("time_budget_s"), duration_text(elapsed));
  if (!given.lent_gpus || before.request.each.units(kGpu) == 0) return;
  Cluster left;
  for (std::uint32_t index = 0; index < run.cluster().node_count(); ++index) {
    const NodeSpec& spec = run.cluster().spec(NodeId{index});
    if (run.cluster().any_up() && !run.cluster().is_up(NodeId{index})) continue;
    const auto is_used = [&](const std::string& gpu) {
      return std::ranges::count(after.lent_gpus, gpu_address(spec, gpu)) == 0;
    };
    const auto count = static_cast<double>(std::ranges::count_if(spec.gpu_names, is_used));
    left.add_node(node_with(spec.hostname, {{std::string(kGpu), count}}));
  }
  Request needed = before.request;
  std::erase_if(needed.each.amounts, [](const Amount& it) { return it.name != kGpu; });
  require(left.capacity_for(needed) > 0,
          "A trial needs {}, which those GPUs cannot give. To free them all, stop the run.",
          describe(before.request));
}

void check_given(const RunState& /*run*/, const StopInstruction& /*given*/, bool /*is_live*/) {}

}  // namespace

void check_instruction(const RunState& run, const Instruction& instruction, bool is_live) {
  require(!run.settings().training || std::holds_alternative<StopInstruction>(instruction),
          "That is a trainer's run, which has one trial and no search. It can only be stopped.");
  std::visit([&](const auto& given) { check_given(run, given, is_live); }, instruction);
}

void drop_overridden(Instructed& waited, const Settings& stored, const Settings& given) {
  auto* change = std::get_if<SetInstruction>(&waited.instruction);
  if (change == nullptr) return;
  for (auto& [id, value] : change->settings) {
    const auto* setting = std::ranges::find(kSettings, to_text(id), &Setting::id);
    if (setting == kSettings.end() || setting->field == nullptr) continue;
    const Value newer = setting->get(given);
    if (newer != setting->get(stored)) value = newer.is_none() ? Value(-1) : newer;
  }
}

std::string refusal_of(const RunState& run, const Instruction& instruction, bool is_live) {
  try {
    check_instruction(run, instruction, is_live);
  } catch (const Error& error) {
    return error.marked();
  }
  return "";
}

void Steering::on(Instructed instructed, bool is_live) {
  instructed.refusal = refusal_of(run_, instructed.instruction, is_live);
  out_.record(std::move(instructed));
}

void Steering::observe(const Fact& fact) {
  if (const auto* change = std::get_if<StatusChanged>(&fact)) {
    if (run_.trial(change->trial).order != Order::none) due_.insert(change->trial);
  } else if (const auto* instructed = std::get_if<Instructed>(&fact)) {
    if (const auto* given = instructed->accepted<TrialInstruction>()) {
      for (const TrialId id : given->trials) due_.insert(id);
    }
  } else if (std::holds_alternative<RunStarted>(fact)) {
    for (const Trial& trial : run_.trials()) {
      if (trial.order != Order::none) due_.insert(trial.id);
    }
  }
}

void Steering::enforce() {
  while (!due_.empty()) {
    const TrialId id = *due_.begin();
    due_.erase(id);
    enforce(run_.trial(id));
  }
}

void Steering::enforce(const Trial& trial) {
  if (trial.order == Order::run_on) {
    // One that gives up of its own accord would do so for ever.
    const bool was_pruned =
        trial.outcome() == Outcome::pruned && trial.own_end != TrialDefined::End::pruned;
    if (trial.is_to_reopen || was_pruned || trial.status == TrialStatus::paused) {
      out_.record(StatusChanged{.trial = trial.id,
                                .status = TrialStatus::pending,
                                .suspended = trial.suspension != nullptr});
    }
  } else if (trial.order == Order::stop && !trial.is_final()) {
    if (trial.suspension) {
      out_.release(trial, StopReason::user);
    } else if (trial.status != TrialStatus::running) {
      out_.record(StatusChanged{trial.id, TrialStatus::terminated, StopReason::user});
    } else if (!trial.last || trial.last->verdict != Verdict::stop ||
               !attempts_.is_leaving(trial.id)) {
      // One that is ending anyway may be saving its last checkpoint.
      out_.kill(trial);
    }
  }
}

bool Steering::must_make_room(const Trial& trial) const {
  if (run_.holds_lent_gpu(trial)) return true;
  const std::int64_t limit = run_.settings().max_concurrent.value_or(INT64_MAX);
  const auto stays = [this](TrialId id) { return !attempts_.is_leaving(id); };
  return std::ssize(run_.running()) > limit && std::ranges::count_if(run_.running(), stays) > limit;
}

void Steering::overrule(const Trial& trial, Report& report, Decision& decision) const {
  if (decision.verdict == Verdict::stop && decision.reason != StopReason::scheduler) return;
  if (trial.order == Order::run_on) decision = {.forecast = decision.forecast};
  if (!report.can_wait()) return;
  report.requeues = decision.verdict == Verdict::proceed && must_make_room(trial);
  if (report.requeues || trial.order == Order::hold)
    decision = {.verdict = Verdict::pause, .forecast = decision.forecast};
}

void Steering::on_only_held_trials() {
  std::vector<std::string> ids;
  for (const TrialId id : run_.held()) ids.push_back(run_.id_of(id));
  out_.add_finding(
      {.code = "trials-held",
       .subject = join(ids, " "),
       .evidence = format("The run has nothing left to do but {}, which you have paused. It waits.",
                          join_some(ids, 5)),
       .fix = format("Go on with: stretto continue FOLDER {0}. Or end it: stretto stop FOLDER {0}.",
                     ids.front()),
       .trials = {run_.held().begin(), run_.held().end()}});
}

}  // namespace stretto
