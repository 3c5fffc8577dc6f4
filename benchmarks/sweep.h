// The made-up sweep that the benchmarks of the engine and the journal share.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/random.h"
#include "sim/simulation.h"

namespace stretto {

// Each trial takes a GPU, has four parameters, and reports three metrics after uneven epochs.
inline sim::Simulation gpu_sweep(std::int64_t trials, int gpus, std::uint64_t epochs,
                                 bool checkpoints = false) {
  constexpr int kGpusPerNode = 8;
  const Space space =
      dict_of({"lr", "dropout", "layers", "optimizer"},
              {real_range(1e-5, 1, 0, true), real_range(0, 1, 0, false),
               integer_range(1, 9, 1, false), choice({constant("adam"), constant("sgd")})});
  sim::Simulation run = sim::simple_simulation(space, trials, {"loss", Mode::min}, 1);
  run.settings.request = make_request({{"cpu", 4}, {"gpu", 1}});
  run.settings.silence_s = Settings{}.silence_s;
  run.nodes.assign(static_cast<std::size_t>(gpus / kGpusPerNode), sim::make_node(64, kGpusPerNode));
  run.workload.step = [epochs, checkpoints, random = Random(0)](
                          const sim::StepContext& at) mutable -> std::optional<sim::Step> {
    if (at.sequence > epochs) return std::nullopt;
    const double loss = at.config.find("dropout")->number().value_or(0) +
                        (random.uniform() / static_cast<double>(at.sequence));
    return sim::Step{random.uniform(10, 60),
                     Dict{{"loss", loss},
                          {"accuracy", std::exp(-loss)},
                          {"epoch", static_cast<std::int64_t>(at.sequence)}},
                     checkpoints};
  };
  return run;
}

}  // namespace stretto
