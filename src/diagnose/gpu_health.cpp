#include "diagnose/gpu_health.h"

#include <algorithm>

#include "core/text.h"
#include "diagnose/classify.h"

namespace stretto {

void GpuHealth::observe(const Entry& entry) {
  if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
    if (reported->report.steps_since_restore <= 1) on_success(run_.trial(reported->trial));
  } else if (const auto* change = std::get_if<StatusChanged>(&entry.fact)) {
    const Trial& trial = run_.trial(change->trial);
    if (change->reason == StopReason::returned) on_success(trial);
    if (change->failure && !trial.placement.empty()) on_failure(trial, *change->failure);
  }
}

void GpuHealth::on_success(const Trial& trial) {
  if (streaks_.empty()) return;
  if (const auto test = tests_.extract(trial.id)) {
    Streak& streak = streaks_[test.mapped()];
    advice_.push_back(verdict_on(test.mapped(), streak));
    // A trial that still has a share of it may fail later, and then runs again too.
    streak.is_broken = true;
  }
  for (const RankPlacement& place : trial.placement) {
    for (const std::uint32_t gpu : place.gpus) {
      if (run_.cluster().is_gpu_usable(place.node, gpu)) streaks_.erase({place.node, gpu});
    }
  }
}

void GpuHealth::on_failure(const Trial& trial, const Failure& failure) {
  if (failure.infrastructure) return;
  if (const auto test = tests_.extract(trial.id)) {
    const auto [node, gpu] = test.mapped();
    streaks_.erase(test.mapped());
    failures_to_suspect_ *= 2;
    advice_.push_back({.change = GpuChanged{node, gpu, true}});
  }
  const std::size_t rank = failure.rank.value_or(0);
  const RankPlacement& place = trial.placement[rank < trial.placement.size() ? rank : 0];
  // If the trial had several GPUs, nothing says which one failed.
  if (place.gpus.size() != 1 || !(is_broken_gpu(failure) || may_be_gpus_fault(failure))) return;
  const Gpu gpu{place.node, place.gpus[0]};
  Streak& streak = streaks_[gpu];
  streak.trials.push_back(trial.id);
  streak.error = failure.summary();
  streak.is_broken = streak.is_broken || is_broken_gpu(failure);
  if (streak.is_broken || streak.trials.size() >= failures_to_suspect_) suspects_.push_back(gpu);
}

std::optional<GpuHealth::Advice> GpuHealth::take_advice() {
  if (!advice_.empty()) {
    Advice next = std::move(advice_.front());
    advice_.pop_front();
    return next;
  }
  const Cluster& cluster = run_.cluster();
  while (!suspects_.empty()) {
    const Gpu gpu = suspects_.back();
    suspects_.pop_back();
    const auto found = streaks_.find(gpu);
    if (found == streaks_.end()) continue;
    const Streak& streak = found->second;
    const Trial& latest = run_.trial(streak.trials.back());
    // Other trials had a share of it when it was set aside.
    if (!cluster.is_gpu_usable(gpu.first, gpu.second)) {
      if (streak.is_broken) return Advice{.run_again = {latest.id}};
      continue;
    }
    if (!cluster.can_spare_gpu(gpu.first, gpu.second, latest.request)) continue;
    Advice advice = streak.is_broken ? verdict_on(gpu, streak) : Advice{.run_again = {latest.id}};
    if (!streak.is_broken) tests_[latest.id] = gpu;
    advice.change = {gpu.first, gpu.second, false};
    return advice;
  }
  return std::nullopt;
}

GpuHealth::Advice GpuHealth::verdict_on(Gpu gpu, const Streak& streak) const {
  return {.finding =
              Finding{.code = "bad-gpu",
                      .subject = name_of(gpu),
                      .evidence = format(
                          "{} {}. It gets no more trials, and those that failed on it run "
                          "again elsewhere. The error: {}",
                          name_of(gpu),
                          streak.is_broken ? "is broken" : "fails a trial that works on another",
                          streak.error),
                      .fix = "Look at it with nvidia-smi, or leave it out of CUDA_VISIBLE_DEVICES.",
                      .trials = streak.trials},
          .run_again = streak.trials};
}

GpuHealth::Advice GpuHealth::on_occupied(NodeId node, const OccupiedGpu& occupied) const {
  const Cluster& cluster = run_.cluster();
  const std::vector<std::string>& names = cluster.spec(node).gpu_names;
  const auto found = std::ranges::find_first_of(names, occupied.names);
  if (found == names.end()) return {};
  const auto gpu = static_cast<std::uint32_t>(found - names.begin());
  const bool spared = cluster.can_spare_gpu(node, gpu, run_.settings().request);
  return {
      .change = spared ? std::optional(GpuChanged{node, gpu, false}) : std::nullopt,
      .finding = Finding{
          .code = "gpu-occupied",
          .subject = name_of({node, gpu}),
          .evidence = format(
              "{} had only {} of its {} free when the run began. {}", name_of({node, gpu}),
              bytes_text(occupied.free_bytes), bytes_text(occupied.total_bytes),
              spared ? "It gets no trials." : "The run needs it, so trials may run out of memory."),
          .fix = "nvidia-smi shows what holds the memory. Free it before the run starts."}};
}

std::string GpuHealth::name_of(Gpu gpu) const {
  const NodeSpec& node = run_.cluster().spec(gpu.first);
  return format("GPU {} of {}", node.gpu_names.at(gpu.second), node.hostname);
}

}  // namespace stretto
