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

std::optional<Finding> same_rows(const std::vector<RankStats>& rank_stats) {
  std::map<std::uint64_t, std::vector<std::uint32_t>> readers;
  for (const RankStats& stats : rank_stats) {
    if (stats.read_a_shard) continue;
    for (const std::uint64_t fingerprint : stats.fingerprints)
      readers[fingerprint].push_back(stats.rank);
  }
  for (const auto& [fingerprint, ranks] : readers) {
    if (ranks.front() == ranks.back()) continue;
    const RankStats& first = rank_stats[ranks.front()];
    return Finding{
        .code = "same-rows",
        .evidence =
            format("{} read the same rows from {}. The data is not split, so more workers do "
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

std::optional<Finding> no_gradient_exchange(const std::vector<RankStats>& rank_stats) {
  const auto trains_alone = [](const RankStats& stats) {
    return stats.optimizer_steps >= kLeastSteps && !stats.exchanged_between_steps;
  };
  if (rank_stats.size() < 2 || !std::ranges::all_of(rank_stats, trains_alone)) return std::nullopt;
  return Finding{
      .code = "no-gradient-exchange",
      .evidence =
          format("{} ranks took {} optimiser steps with no collective between them, so each "
                 "trains a model of its own.",
                 rank_stats.size(), rank_stats[0].optimizer_steps),
      .fix =
          "Train the model that train.torch.prepare_model(model) returns. With Lightning, give "
          "the Trainer strategy=RayDDPStrategy()."};
}

std::optional<Finding> waits_on_input(const std::vector<RankStats>& rank_stats) {
  const RankStats& worst = *std::ranges::max_element(
      rank_stats, {}, [](const RankStats& it) { return it.time.waited_for_data; });
  const RankTime& time = worst.time;
  if (time.waited_for_data < std::max(kLongWaitSeconds, kLargeWaitShare * time.seconds))
    return std::nullopt;
  return Finding{
      .code = "waits-on-input",
      .evidence = format("{} waited for data for {} of {} ({:.0f}%).",
                         rank_stats.size() > 1 ? ranks_text({worst.rank}) : "Training",
                         duration_text(time.waited_for_data), duration_text(time.seconds),
                         100 * time.waited_for_data / time.seconds),
      .fix =
          "Do costly preprocessing once, with ds.materialize(); read fewer columns; or give each "
          "worker more CPUs, and a DataLoader more num_workers."};
}

std::string with_trial(const RunState& run, const Trial& trial, const std::string& evidence) {
  if (run.settings().training) return evidence;
  return format("{}: {}", run.id_of(trial.id), evidence);
}

}  // namespace

std::vector<Finding> review_ranks(const RunState& run, const Trial& trial,
                                  const std::vector<RankStats>& rank_stats, bool has_reported) {
  std::vector<Finding> found;
  if (rank_stats.empty() || (!has_reported && rank_stats[0].time.seconds < kSettlingSeconds))
    return found;
  for (const auto check : {same_rows, no_gradient_exchange, waits_on_input}) {
    if (auto finding = check(rank_stats)) {
      finding->evidence = with_trial(run, trial, finding->evidence);
      finding->trials = {trial.id};
      found.push_back(*std::move(finding));
    }
  }
  return found;
}

Finding ranks_out_of_step(const RunState& run, const Trial& trial, const std::string& evidence,
                          std::string stacks, bool ended) {
  return {
      .code = "ranks-out-of-step",
      .subject = ended ? "" : "waiting",
      .evidence = with_trial(
          run, trial, evidence + (ended ? " The ranks were stopped." : " They were left running.")),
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
  return format("{} {}", ranks.size() == 1 ? "Rank" : "Ranks", join_some(numbers, 4));
}

}  // namespace stretto
