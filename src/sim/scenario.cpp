#include "sim/scenario.h"

#include <cmath>

#include "core/random.h"

namespace stretto::sim {
namespace {

// Compilers evaluate a call's arguments in different orders. So that a seed is the same scenario
// with each of them, at most one argument of a call rolls.
class Dice : public Random {
 public:
  using Random::Random;

  int between(int least, int most) {
    return least + static_cast<int>(below(static_cast<std::uint64_t>(most - least) + 1));
  }
  template <typename T>
  T one_of(std::initializer_list<T> options) {
    return std::data(options)[below(options.size())];
  }
  // Most runs lack any one fault, so that the others get to act alone.
  double rate(double most) { return chance(0.5) ? uniform(0, most) : 0; }
};

Spec random_scheduler(Dice& dice, bool run_has_end) {
  Spec spec{
      dice.one_of({"fifo", "asha", "asha", "hyperband", "hyperband", "median", "frontend", "auto",
                   "auto", run_has_end ? "pbt" : "asha", run_has_end ? "pbt" : "fifo"})};
  Dict options{{"time_attr", dice.chance(0.2) ? "time_total_s" : "training_iteration"}};
  const auto add = [&](const Dict& more) {
    options.insert(options.end(), more.begin(), more.end());
  };
  if (spec.name == "asha" || spec.name == "hyperband") {
    const int max_t = dice.between(3, 12);
    add({{"max_t", max_t},
         {"reduction_factor", dice.between(2, 4)},
         {"stop_last_trials", dice.chance(0.8)}});
    if (spec.name == "hyperband") {
      add({{"first_max_t", max_t}});
      if (dice.chance(0.7)) spec.name = "hb_bohb";
    }
  }
  if (spec.name == "asha") {
    add({{"grace_period", dice.between(1, 3)},
         {"brackets", dice.between(1, 3)},
         {"promote", dice.chance(0.6)}});
  } else if (spec.name == "auto") {
    add({{"grace_period", dice.between(1, 2)}});
    if (dice.chance(0.3)) add({{"max_t", dice.between(3, 12)}});
  } else if (spec.name == "median") {
    add({{"grace_period", dice.between(0, 3)},
         {"min_samples_required", dice.between(1, 4)},
         {"min_time_slice", dice.between(0, 2)},
         {"hard_stop", dice.chance(0.5)}});
  } else if (spec.name == "pbt") {
    add({{"perturbation_interval", dice.between(1, 3)},
         {"burn_in_period", dice.between(0, 3)},
         {"quantile_fraction", dice.one_of({0.25, 0.5})},
         {"synch", dice.chance(0.4)}});
  }
  spec.options = options;
  return spec;
}

// A user's scheduler may answer anything at all.
void add_wilful_scheduler(Simulation& run, Dice& dice) {
  run.judge = [own = Dice(dice.bits())](TrialId, const Report&) mutable {
    return own.chance(0.6) ? Verdict::proceed
                           : own.one_of({Verdict::pause, Verdict::pause, Verdict::stop});
  };
  run.choose = [own = Dice(dice.bits())](const RunState& run) mutable {
    const auto any_trial = [&] { return static_cast<TrialId>(own.below(run.trials().size() + 1)); };
    Chosen chosen;
    if (own.chance(0.3)) chosen.to_run = any_trial();
    if (own.chance(0.8) && !run.paused().empty()) chosen.to_run = std::ranges::max(run.paused());
    if (own.chance(0.1)) chosen.to_stop = {any_trial()};
    return chosen;
  };
}

Request random_request(Dice& dice) {
  if (dice.chance(0.1))
    return with_most_ranks(make_gang_request({{"cpu", 1}}, dice.between(1, 2)), 6);
  if (dice.chance(0.1)) return with_range(make_request({{"cpu", 1}}), {{"cpu", 4}});
  if (dice.chance(0.1))
    return with_range(make_request({{"cpu", 1}, {"gpu", 1}}), {{"cpu", 3}, {"gpu", 3}});
  if (dice.chance(0.3)) {
    const int ranks = dice.between(1, 3);
    const char* strategy = dice.one_of({"PACK", "PACK", "STRICT_PACK", "SPREAD"});
    return make_gang_request(
        {{"cpu", dice.one_of({0.5, 1.0})}, {"gpu", dice.one_of({0.0, 0.0, 0.4})}}, ranks, strategy);
  }
  return make_request({{"cpu", dice.one_of({0.5, 1.0, 1.0, 2.0, 3.0})},
                       {"gpu", dice.one_of({0.0, 0.0, 0.0, 0.25, 0.4, 1.0, 2.0})}});
}

void choose_limits(Settings& settings, Dice& dice) {
  if (dice.chance(0.2)) settings.max_concurrent = dice.between(1, 4);
  if (dice.chance(0.2)) settings.time_budget_s = dice.uniform(1, 60);
  if (dice.chance(0.2)) settings.trial_timeout_s = dice.uniform(2, 20);
  if (settings.time_budget_s && dice.chance(0.3)) settings.num_samples = -1;
  settings.max_failures = dice.one_of({0, 0, 1, 3, -1});
  settings.fail_fast = settings.max_failures == 0 && dice.chance(0.1);
  settings.silence_s = dice.one_of({2.0, 30.0});
  CheckpointPolicy& checkpoints = settings.checkpoints;
  if (dice.chance(0.4)) checkpoints.keep_per_trial = dice.between(1, 3);
  if (dice.chance(0.3)) checkpoints.keep_per_run = dice.between(1, 4);
  if (dice.chance(0.5)) checkpoints.rank_by = {"score", dice.one_of({Mode::min, Mode::max})};
  if (dice.chance(0.2)) {
    settings.stop_rules.push_back({"max_reports", Dict{{"max_iter", dice.between(1, 8)}}});
  }
  if (dice.chance(0.05)) {
    settings.stop_rules.push_back(
        {"run_plateau", Dict{{"metric", "score"}, {"mode", "max"}, {"top", 4}, {"std", 0.1}}});
  }
}

Workload random_workload(Dice& dice, bool may_hang) {
  Workload workload;
  workload.style = dice.one_of({TrialStyle::function, TrialStyle::function,
                                TrialStyle::trainable_class, TrialStyle::forgetful_function});
  workload.start_seconds = dice.rate(1) * dice.rate(1);
  workload.resume_seconds = dice.rate(1);
  workload.request_for = [seeds = dice.stream(1)](const Value& config) {
    Dice own(seeds.stream(static_cast<std::uint64_t>(config.find("x")->number().value_or(0) * 1e9))
                 .bits());
    return random_request(own);
  };
  workload.step = [seeds = dice.stream(2), steps = dice.between(1, 12), even = dice.chance(0.3),
                   checkpoints = dice.one_of({0.0, 0.4, 1.0, 1.0}), fails = dice.rate(0.1),
                   hangs = may_hang ? dice.rate(0.05) : 0, gaps = dice.rate(0.2),
                   scales = dice.chance(0.7)](const StepContext& at) -> std::optional<Step> {
    if (std::cmp_greater(at.sequence, steps)) return std::nullopt;
    Random own = seeds.stream(index_of(at.attempt.trial))
                     .stream(at.attempt.number)
                     .stream(at.sequence)
                     .stream(at.launch.rank.index);
    at.weights += at.config.find("x")->number().value_or(0);
    // Even steps make events fall on the same moment, and rounded scores make ties.
    Step step{even ? 1 : own.uniform(0.1, 2), Dict{{"score", std::round(at.weights * 10) / 10}},
              own.chance(checkpoints)};
    const double size =
        std::max<double>(at.launch.rank.world_size, at.launch.request.quantity(kCpu));
    if (scales) step.seconds /= size;
    if (own.chance(gaps)) step.metrics = Dict{{"score", own.chance(0.5) ? Value() : Value(NAN)}};
    if (own.chance(gaps / 4)) set(*step.metrics.as<Dict>(), "done", true);
    if (own.chance(hangs)) step.seconds = HUGE_VAL;
    if (own.chance(fails)) step.failure = Failure{.type = own.chance(0.5) ? "KeyError" : "OSError"};
    return step;
  };
  return workload;
}

Sequel random_sequel(Settings settings, Dice& dice) {
  if (settings.num_samples > 0 && dice.chance(0.5)) settings.num_samples += dice.between(1, 8);
  if (settings.time_budget_s) *settings.time_budget_s += dice.rate(30);
  if (const auto max_t = settings.scheduler.number("max_t"); max_t && dice.chance(0.5)) {
    set(*settings.scheduler.options.as<Dict>(), "max_t", *max_t + dice.between(1, 8));
  }
  if (!settings.request.empty() && dice.chance(0.2)) settings.request = random_request(dice);
  if (dice.chance(0.1)) settings.scheduler = random_scheduler(dice, settings.num_samples > 0);
  return {std::move(settings), {dice.chance(0.9), dice.chance(0.3), dice.chance(0.3)}};
}

}  // namespace

Simulation random_scenario(std::uint64_t seed) {
  Dice dice(Random(seed).bits());
  std::vector<Space> domains{real_range(0, 1, 0, false)};
  const int samples = dice.between(1, 20);
  Simulation run = simple_simulation(dict_of({"x"}, domains), samples,
                                     {"score", dice.one_of({Mode::min, Mode::max})}, 1);
  Settings& settings = run.settings;
  settings.search_seed = dice.bits();
  settings.mutations = settings.space;
  settings.request = dice.chance(0.25) ? Request{} : random_request(dice);
  choose_limits(settings, dice);
  settings.scheduler = random_scheduler(dice, settings.num_samples > 0);
  add_wilful_scheduler(run, dice);
  run.nodes = {make_node(dice.between(3, 6), 2)};
  for (int more = dice.between(0, 2); more > 0; --more) {
    const int cpus = dice.between(1, 4);
    run.nodes.push_back(make_node(cpus, dice.between(0, 3)));
  }
  if (settings.num_samples > 0 && dice.chance(0.1)) run.nodes.front() = make_node(2, 1);
  run.workload = random_workload(dice, settings.trial_timeout_s.has_value());
  if (dice.chance(0.2)) {
    run.should_stop = [limit = dice.uniform(1, 6)](TrialId, const Report& report) {
      return report.number("score") > limit;
    };
    run.allocate = [own = Dice(dice.bits()), rate = dice.rate(0.5)]() mutable {
      return own.chance(rate) ? std::optional(make_request({{"cpu", own.between(1, 7)}}))
                              : std::nullopt;
    };
  }
  while (dice.chance(0.3)) {
    run.sequels.push_back(
        random_sequel(run.sequels.empty() ? settings : run.sequels.back().settings, dice));
  }
  run.faults = {.crash = dice.rate(0.02),
                .interrupt = dice.rate(0.01),
                .delay = dice.rate(0.3),
                .duplicate = dice.rate(0.2),
                .broken_link = dice.rate(0.03),
                .killed_worker = dice.rate(0.05),
                .stubborn_worker = dice.rate(0.3),
                .most = static_cast<std::uint32_t>(dice.between(1, 30))};
  run.fault_seed = dice.bits();
  run.workload.suspends = dice.chance(0.8);
  run.faults.full_memory = dice.rate(0.8);
  run.faults.steering = dice.rate(0.3);
  if (settings.num_samples >= 6 && !scheduler_kind(settings).clones && run.sequels.empty() &&
      dice.chance(0.3))
    settings.rerun_best = settings.num_samples >= 12 ? 2 : 1;
  run.checked = true;
  return run;
}

}  // namespace stretto::sim
