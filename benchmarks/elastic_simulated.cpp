// How long an ASHA sweep on 32 GPUs takes with a range of 1 to 8, over its time with 1 GPU a trial.
// Each figure is the mean, and then the worst, of 20 seeds. Trials are alike under both.
#include <cmath>
#include <cstdio>

#include "core/random.h"
#include "core/text.h"
#include "sim/simulation.h"

namespace stretto {
namespace {

constexpr int kSeeds = 20;
constexpr int kEpochs = 27;
constexpr double kEpochSeconds = 60;

struct Case {
  bool promotes = false;
  // The share of an epoch that more GPUs do not shorten.
  double serial_share = 0;
  // Paid by every start, with or without a range.
  double restart_seconds = 0;
};

double run_seconds(const Case& of, std::uint64_t seed, bool elastic) {
  std::vector<Space> domains{real_range(0, 1, 0, false)};
  sim::Simulation run =
      sim::simple_simulation(dict_of({"x"}, domains), 200, {"score", Mode::max}, 1);
  run.nodes.assign(4, sim::make_node(8, 8));
  run.settings.search_seed = seed;
  run.settings.request = with_range(make_request({{"gpu", 1}}), {{"gpu", elastic ? 8 : 1}});
  run.settings.scheduler = {
      "asha", Dict{{"max_t", kEpochs}, {"reduction_factor", 3}, {"promote", of.promotes}}};
  run.workload.start_seconds = of.restart_seconds;
  run.workload.step = [&](const sim::StepContext& at) -> std::optional<sim::Step> {
    Random own = Random(seed).stream(index_of(at.attempt.trial));
    const double size =
        kEpochSeconds * std::exp(0.3 * own.normal()) * own.stream(at.sequence).uniform(0.95, 1.05);
    const double gpus = at.launch.request.quantity(kGpu);
    const double value =
        at.config.find("x")->number().value_or(0) + (0.1 * own.stream(at.sequence).normal());
    return sim::Step{size * (of.serial_share + ((1 - of.serial_share) / gpus)),
                     Dict{{"score", value}}, true};
  };
  return sim::simulate(run).seconds;
}

void print_table(bool promotes) {
  std::string table = format(
      "| ASHA by {}; serial share | Restart 0.1 s | 1 s | 10 s | 60 s |\n| --- | --- | --- | --- | "
      "--- |",
      promotes ? "promotion" : "stopping");
  for (const double serial_share : {0.0, 0.1, 0.3, 0.6, 0.9, 1.0}) {
    append(table, "\n| {:g} |", serial_share);
    for (const double restart_seconds : {0.1, 1.0, 10.0, 60.0}) {
      double sum = 0;
      double worst = 0;
      for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
        const Case of{promotes, serial_share, restart_seconds};
        const double ratio = run_seconds(of, seed, true) / run_seconds(of, seed, false);
        sum += ratio;
        worst = std::max(worst, ratio);
      }
      append(table, " {:.3f}, {:.3f} |", sum / kSeeds, worst);
    }
  }
  std::puts((table + "\n").c_str());
}

}  // namespace
}  // namespace stretto

int main() {
  stretto::print_table(false);
  stretto::print_table(true);
}
