// stretto-sim: runs the engine through random scenarios with faults, and checks its invariants.
#include <charconv>
#include <cstdio>
#include <exception>
#include <span>

#include "core/bytes.h"
#include "core/text.h"
#include "sim/scenario.h"

namespace stretto::sim {
namespace {

constexpr std::uint64_t kMostFailuresShown = 10;
constexpr std::string_view kUsage =
    "Usage: stretto-sim --seeds COUNT [--from SEED]   check that many scenarios\n"
    "       stretto-sim --trace COUNT [--from SEED]   the same, and print what happens in each\n"
    "       stretto-sim --seed SEED                   trace one";

void print(std::string_view line) { std::puts(std::string(line).c_str()); }

int check(std::uint64_t first, std::uint64_t count, bool traced) {
  Tally total;
  std::uint64_t failures = 0;
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    Simulation scenario = random_scenario(seed);
    if (traced) scenario.trace = print;
    try {
      const Outcome outcome = simulate(scenario);
      total += outcome.tally;
      // A trace leaves most fields out, and the checksum covers them.
      if (traced)
        print(format("seed {}: journal {:08x}", seed, crc32c(join(outcome.segments, ""))));
    } catch (const std::exception& error) {
      if (++failures <= kMostFailuresShown) print(format("--seed {}: {}", seed, error.what()));
    }
  }
  print(format(
      "{} of {} seeds failed. The others had {} events, {} clones, {} resizes, {} crashes, {} torn "
      "writes, {} interrupts, {} duplicates, {} broken links, {} killed and {} stubborn workers, "
      "{} late answers, {} wakes ({} delayed), {} refused suspensions, {} evictions, {} "
      "instructions, {} added trials, {} reruns and {} pauses to make room.",
      failures, count, total.events, total.clones, total.resizes, total.crashes, total.torn_writes,
      total.interrupts, total.duplicates, total.broken_links, total.killed_workers,
      total.stubborn_workers, total.late_answers, total.wakes, total.delayed_wakes, total.refusals,
      total.evictions, total.instructions, total.added_trials, total.reruns, total.requeues));
  return failures == 0 ? 0 : 1;
}

int run(std::span<char*> arguments) {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  bool traced = false;
  for (; arguments.size() >= 2; arguments = arguments.subspan(2)) {
    const std::string_view option = arguments[0];
    const std::string_view digits = arguments[1];
    const bool counts = option == "--seeds" || option == "--trace";
    if (!counts && option != "--from" && option != "--seed") break;
    std::uint64_t& number = counts ? count : first;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc() || end != digits.end()) break;
    traced = traced || option == "--seed" || option == "--trace";
    if (option == "--seed") count = 1;
  }
  if (arguments.empty() && count > 0) return check(first, count, traced);
  print(kUsage);
  return 2;
}

}  // namespace
}  // namespace stretto::sim

int main(int argc, char** argv) { return stretto::sim::run({argv + 1, argv + argc}); }
