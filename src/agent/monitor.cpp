#include "agent/monitor.h"

#include <algorithm>
#include <cmath>

#include "diagnose/classify.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/usage.h"

namespace stretto {
namespace {

constexpr double kTreeIntervalSeconds = 0.4;
constexpr double kMemoryIntervalSeconds = 0.04;
constexpr double kRestPerWork = 30;
constexpr std::uint32_t kOversubscribedSamples = 6;

double next_delay(double interval, double started) {
  return std::max(interval, kRestPerWork * (steady_now() - started));
}

template <typename Measure>
double sum_over_tree(const WorkerProcess& worker, const Task& task, Measure measure) {
  double total = measure(worker.pid);
  for (const Pid pid : task.descendants) total += measure(pid);
  return total;
}

}  // namespace

Monitor::Monitor(EventLoop& loop, Workers& workers, Handlers handlers)
    : loop_(loop),
      workers_(workers),
      handlers_(std::move(handlers)),
      oom_kills_(out_of_memory_kills()) {
  loop_.after(kTreeIntervalSeconds, [this] { sample_trees(); });
}

void Monitor::on_start(WorkerProcess& worker) {
  if (worker.task) worker.task->oom_kills_at_start = oom_kills_;
  if (worker.request.units(kMemory) > 0 && !std::exchange(watching_memory_, true)) sample_memory();
}

bool Monitor::kernel_ran_out_of_memory(const Task& task) {
  return out_of_memory_kills() > task.oom_kills_at_start;
}

void Monitor::sample_trees() {
  const double started = steady_now();
  oom_kills_ = out_of_memory_kills();
  const ProcessTable table(handlers_.is_frozen);
  for (auto& [pid, worker] : workers_) {
    if (!worker.task || worker.task->added || handlers_.is_frozen(pid)) continue;
    Task& task = *worker.task;
    task.descendants.clear();
    const auto is_root = [&, own = pid](const ProcessInfo& process) {
      return process.pid == own || std::ranges::count(task.guests, process.pid) > 0;
    };
    for (const ProcessInfo& process : table.trees(is_root)) {
      if (process.pid != pid) task.descendants.push_back(process.pid);
    }
    if (!worker.gpu_names.empty() && !task.touched_gpu)
      task.touched_gpu = sum_over_tree(worker, task, has_gpu_open) > 0;
    sample_threads(worker, task);
  }
  // Capped, because on a busy machine much of that time was spent waiting for a core.
  loop_.after(std::min(next_delay(kTreeIntervalSeconds, started), 5 * kTreeIntervalSeconds),
              [this] { sample_trees(); });
}

void Monitor::sample_threads(const WorkerProcess& worker, Task& task) const {
  const double cpus = std::ceil(worker.request.quantity(kCpu));
  if (cpus == 0 || task.oversubscribed_samples == kOversubscribedSamples) return;
  const auto threads = static_cast<std::uint32_t>(sum_over_tree(worker, task, runnable_threads));
  task.oversubscribed_threads =
      task.oversubscribed_samples == 0 ? threads : std::min(task.oversubscribed_threads, threads);
  task.oversubscribed_samples = threads > cpus ? task.oversubscribed_samples + 1 : 0;
  if (task.oversubscribed_samples == kOversubscribedSamples)
    handlers_.on_oversubscribed({task.attempt, task.oversubscribed_threads});
}

void Monitor::sample_memory() {
  const double started = steady_now();
  for (auto& [pid, worker] : workers_) {
    const double limit = worker.request.quantity(kMemory);
    if (!worker.task || worker.task->added || worker.task->condemned || limit == 0 ||
        handlers_.is_frozen(pid))
      continue;
    if (sum_over_tree(worker, *worker.task, anonymous_bytes_at_most) <= limit) continue;
    const double used = sum_over_tree(worker, *worker.task, anonymous_bytes);
    if (used > limit) handlers_.on_over_memory(worker, over_memory_request(used, limit));
  }
  loop_.after(std::min(next_delay(kMemoryIntervalSeconds, started), 1.0),
              [this] { sample_memory(); });
}

}  // namespace stretto
