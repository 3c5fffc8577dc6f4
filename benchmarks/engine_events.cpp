// How many events a second the engine takes, with 10,000 GPUs and 1,000,000 trials. The time
// includes the simulator's own and the searcher's. Name schedulers to run only those.
#include <algorithm>
#include <cstdio>

#include "core/text.h"
#include "os/clock.h"
#include "sweep.h"

namespace stretto {
namespace {

constexpr int kEpochs = 9;

void measure(std::string_view name, const Spec& scheduler, bool checkpoints) {
  sim::Simulation run = gpu_sweep(1'000'000, 10'000, kEpochs, checkpoints);
  run.settings.scheduler = scheduler;
  const double start = steady_now();
  const sim::Outcome outcome = sim::simulate(run);
  const double seconds = steady_now() - start;
  const auto events = static_cast<double>(outcome.tally.events);
  std::puts(format("| {} | {} | {} | {:.1f} s | {:.0f} |", name,
                   outcome.run->count(TrialStatus::terminated), outcome.tally.events, seconds,
                   events / seconds)
                .c_str());
  std::fflush(stdout);
}

void measure_all(const std::vector<std::string_view>& wanted) {
  const Item max_t{"max_t", kEpochs};
  const Item factor{"reduction_factor", 3};
  std::puts(
      "| Scheduler | Trials | Events | Time | Events a second |\n| --- | --- | --- | --- | --- |");
  for (const auto& [name, scheduler, pauses] :
       std::vector<std::tuple<std::string_view, Spec, bool>>{
           {"fifo", {"fifo"}, false},
           {"asha", {"asha", Dict{max_t, factor}}, false},
           {"promotion", {"asha", Dict{max_t, factor, {"promote", true}}}, true},
           {"hyperband", {"hyperband", Dict{max_t, factor}}, true},
           {"auto", {"auto"}, true},
       }) {
    if (wanted.empty() || std::ranges::count(wanted, name) > 0) measure(name, scheduler, pauses);
  }
}

}  // namespace
}  // namespace stretto

int main(int argc, char** argv) { stretto::measure_all({argv + 1, argv + argc}); }
