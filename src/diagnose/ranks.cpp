#include "diagnose/ranks.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace stretto {
namespace {

// A long first epoch is not waited for.
constexpr double kSettlingSeconds = 10;
constexpr std::uint64_t kLeastSteps = 3;
constexpr double kLongWaitSeconds = 5;
constexpr double kLargeWaitShare = 0.5;

std::optional<Finding> same_rows(const std::vector<Pulse>& pulses) {
  std::map<std::uint64_t, std::vector<std::uint32_t>> readers;
  for (const Pulse& pulse : pulses) {
    if (pulse.read_a_shard) continue;
    for (const std::uint64_t fingerprint : pulse.fingerprints)
      readers[fingerprint].push_back(pulse.rank);
  }
  for (const auto& [fingerprint, ranks] : readers) {
    if (ranks.front() == ranks.back()) continue;
    const Pulse& first = pulses[ranks.front()];
    return Finding{
        .code = "same-rows",
        .evidence = text("{} read the same rows from {}. The data is not split, so more workers do "
                         "not shorten an epoch.",
                         ranks_text(ranks), first.source),
        .fix =
            first.source_is_loader
                ? "Give the DataLoader a DistributedSampler. An IterableDataset must keep only "
                  "its rank's part: see train.get_context().get_world_rank() and get_world_size()."
                : R"(Iterate over ds.shard(), or pass datasets={"train": ds} to the trainer and read train.get_dataset_shard("train").)"};
  }
  return std::nullopt;
}

std::optional<Finding> no_gradient_exchange(const std::vector<Pulse>& pulses) {
  const auto trains_alone = [](const Pulse& pulse) {
    return pulse.optimizer_steps >= kLeastSteps && !pulse.exchanged_between_steps;
  };
  if (pulses.size() < 2 || !std::ranges::all_of(pulses, trains_alone)) return std::nullopt;
  return Finding{
      .code = "no-gradient-exchange",
      .evidence = text("{} ranks took {} optimiser steps with no collective between them, so each "
                       "trains a model of its own.",
                       pulses.size(), pulses[0].optimizer_steps),
      .fix =
          "Train the model that train.torch.prepare_model(model) returns. With Lightning, give "
          "the Trainer strategy=RayDDPStrategy()."};
}

std::optional<Finding> waits_on_input(const std::vector<Pulse>& pulses) {
  const Pulse& worst = *std::ranges::max_element(
      pulses, {}, [](const Pulse& it) { return it.time.waited_for_data; });
  const RankTime& time = worst.time;
  if (time.waited_for_data < std::max(kLongWaitSeconds, kLargeWaitShare * time.seconds))
    return std::nullopt;
  return Finding{
      .code = "waits-on-input",
      .evidence = text("{} waited for data for {} of {} ({:.0f}%).",
                       pulses.size() > 1 ? ranks_text({worst.rank}) : "Training",
                       duration_text(time.waited_for_data), duration_text(time.seconds),
                       100 * time.waited_for_data / time.seconds),
      .fix =
          "Do costly preprocessing once, with ds.materialize(); read fewer columns; or give each "
          "worker more CPUs, and a DataLoader more num_workers."};
}

std::string with_trial(const Experiment& experiment, const Trial& trial,
                       const std::string& evidence) {
  if (experiment.settings().training) return evidence;
  return text("{}: {}", experiment.id_of(trial.id), evidence);
}

}  // namespace

std::vector<Finding> review_ranks(const Experiment& experiment, const Trial& trial,
                                  const std::vector<Pulse>& pulses, bool settled) {
  std::vector<Finding> found;
  if (pulses.empty() || (!settled && pulses[0].time.seconds < kSettlingSeconds)) return found;
  for (const auto check : {same_rows, no_gradient_exchange, waits_on_input}) {
    if (auto finding = check(pulses)) {
      finding->evidence = with_trial(experiment, trial, finding->evidence);
      finding->trials = {trial.id};
      found.push_back(*std::move(finding));
    }
  }
  return found;
}

Finding ranks_out_of_step(const Experiment& experiment, const Trial& trial,
                          const std::string& evidence, std::string stacks, bool ended) {
  return {.code = "ranks-out-of-step",
          .subject = ended ? "" : "waiting",
          .evidence = with_trial(
              experiment, trial,
              evidence + (ended ? " The ranks were stopped." : " They were left running.")),
          .fix =
              "Every rank must make the same collective calls and reports, in the same order. A "
              "rank with no checkpoint to give reports with checkpoint=None.",
          .details = std::move(stacks),
          .trials = {trial.id}};
}

std::string ranks_text(const std::vector<std::uint32_t>& ranks) {
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const std::uint32_t rank : ranks) numbers.push_back(std::to_string(rank));
  return text("{} {}", ranks.size() == 1 ? "Rank" : "Ranks", join_some(numbers, 4));
}

}  // namespace stretto
