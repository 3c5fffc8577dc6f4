#include "agent/suspensions.h"

#include <algorithm>

#include "core/limits.h"
#include "os/clock.h"
#include "os/freeze.h"
#include "os/process.h"
#include "os/usage.h"

namespace stretto {
namespace {

// Each also takes descriptors, and a program's a terminal.
constexpr std::size_t kMostSuspended = 500;
// The clock of a collective goes on while its ranks are stopped, and torch gives up at 30 minutes.
constexpr double kCollectiveSeconds = 25 * 60;
// About as fast as one core can fill fresh memory, in bytes a second.
constexpr double kFillRate = 4e9;
constexpr double kQuickestWatchSeconds = 0.004;
constexpr double kSlowestWatchSeconds = 0.5;
// Exit handlers mostly wait, so several may share a core and still end in their time.
constexpr double kReleasesPerCpu = 3;

double sum_over(const std::vector<Pid>& processes, double (*measure)(Pid)) {
  double sum = 0;
  for (const Pid pid : processes) sum += measure(pid);
  return sum;
}

}  // namespace

Suspensions::Suspensions(EventLoop& loop, ControllerLink& controller, Workers& workers,
                         const MemoryGauge& memory, std::optional<double> limit, Handlers handlers)
    : loop_(loop),
      controller_(controller),
      workers_(workers),
      memory_(memory),
      limit_(limit),
      handlers_(std::move(handlers)) {}

void Suspensions::on_waiting(WorkerProcess& worker, const Waiting& waiting) {
  if (!worker.task || worker.task->killed || worker.task->condemned) return;
  const auto [entry, is_new] = suspensions_.try_emplace(
      waiting.attempt, Suspension{count_++, waiting.promise, waiting.cleans_up});
  Suspension& suspension = entry->second;
  // The gang's other ranks have been evicted already.
  if (suspension.stage != Stage::suspended) return;

  std::vector<Pid> roots = worker.task->guests;
  const bool has_guests = !roots.empty();
  roots.insert(roots.begin(), worker.pid);
  const std::vector<Pid> processes = freeze_trees(roots, waiting.has_children || has_guests,
                                                  [this](Pid pid) { return is_frozen(pid); });
  const Suspended::Refusal refusal = admit(suspension, processes);
  controller_.queue(
      Suspended{waiting.attempt, waiting.serial, worker.task->rank.value_or(0), refusal});
  if (refusal == Suspended::Refusal::none) {
    suspension.workers.push_back(worker.pid);
    suspension.processes.insert(suspension.processes.end(), processes.begin(), processes.end());
    if (waiting.is_awaited || has_guests) suspension.expires_at = steady_now() + kCollectiveSeconds;
    frozen_.insert(processes.begin(), processes.end());
    handlers_.on_frozen(processes);
    measure_later(waiting.attempt, suspension.number, processes);
  } else {
    thaw(processes);
    if (is_new) suspensions_.erase(entry);
    watch();
  }
}

// A trial that would not fit even alone is refused, so that it does not evict all the others.
Suspended::Refusal Suspensions::admit(Suspension& suspension, const std::vector<Pid>& processes) {
  if (std::ranges::any_of(processes, has_gpu_open)) return Suspended::Refusal::holds_gpu;
  const double available = memory_.available();
  const auto fits = [&](double bytes) {
    return suspension.bytes + bytes <= budget(available + bytes - std::max(bytes - reserve(), 0.0));
  };
  // The exact figure takes milliseconds for a large process, and a slot is waiting.
  if (available > 2 * sum_over(processes, anonymous_bytes_at_most) + reserve() &&
      fits(sum_over(processes, anonymous_bytes_at_most)))
    return Suspended::Refusal::none;
  const double bytes = sum_over(processes, anonymous_bytes);
  if (fits(bytes)) return Suspended::Refusal::none;
  refused_ = suspension.bytes + bytes;
  return Suspended::Refusal::no_room;
}

void Suspensions::measure_later(AttemptId attempt, std::uint64_t number,
                                std::vector<Pid> processes) {
  measurer_.submit([this, attempt, number, processes = std::move(processes)] {
    const double bytes = sum_over(processes, anonymous_bytes);
    const double threads = sum_over(processes, thread_count);
    loop_.post([this, attempt, number, bytes, threads] {
      const auto found = suspensions_.find(attempt);
      if (found == suspensions_.end() || found->second.number != number) return;
      largest_ = std::max(largest_, found->second.bytes += bytes);
      found->second.threads += threads;
      watch();
      const double kept = total(&Suspension::bytes, Stage::suspended, Stage::suspended);
      controller_.queue(MemoryUsed{{.suspended_bytes = static_cast<std::uint64_t>(kept)}});
    });
  });
}

double Suspensions::total(double Suspension::* amount, Stage from, Stage to) const {
  double sum = 0;
  for (const auto& [attempt, suspension] : suspensions_) {
    if (suspension.stage >= from && suspension.stage <= to) sum += suspension.*amount;
  }
  return sum;
}

double Suspensions::reserve() const { return std::max(memory_.margin(), largest_); }

// By default they leave as much free as they take, which gives evictions time to be gentle.
double Suspensions::budget(double available) const {
  const double spare =
      available + total(&Suspension::bytes, Stage::suspended, Stage::killed) - reserve();
  return limit_ ? std::min(*limit_, spare) : spare / 2;
}

// It looks again before the running trials could have filled what is free.
void Suspensions::watch() {
  if (suspensions_.empty() && !refused_) return;
  const double headroom = enforce_budget();
  const double delay = suspensions_.empty()
                           ? kSlowestWatchSeconds
                           : std::clamp(headroom / (kFillRate * allowed_cpus()),
                                        kQuickestWatchSeconds, kSlowestWatchSeconds);
  const double due = steady_now() + delay;
  if (due >= next_watch_) return;
  next_watch_ = due;
  loop_.after(delay, [this, due] {
    if (next_watch_ != due) return;
    next_watch_ = HUGE_VAL;
    watch();
  });
}

// Returns how much is free beyond the reserve.
double Suspensions::enforce_budget() {
  const double available = memory_.available();
  if (available < reserve()) kill_until_free(reserve() - available);

  const double room = budget(available);
  const auto is_suspended = [](const Entry& it) { return it.second.stage == Stage::suspended; };
  const auto is_too_much = [&] {
    return total(&Suspension::bytes, Stage::suspended, Stage::suspended) > room ||
           total(&Suspension::threads, Stage::suspended, Stage::suspended) >
               memory_.most_threads() / 4 ||
           std::cmp_greater(std::ranges::count_if(suspensions_, is_suspended),
                            std::min(kMostSuspended, descriptor_limit() / 8));
  };
  for (Entry& entry : suspensions_) {
    if (is_suspended(entry) && steady_now() >= entry.second.expires_at) evict(entry);
  }
  for (Entry* least = nullptr; is_too_much() && (least = least_promising()) != nullptr;)
    evict(*least);
  if (refused_ && *refused_ <= budget(available - std::max(*refused_ - reserve(), 0.0))) {
    refused_.reset();
    controller_.queue(RoomToSuspend{});
  }
  return available - reserve();
}

// Those that are to end anyway go first.
void Suspensions::kill_until_free(double bytes) {
  const auto is_short = [&] {
    return total(&Suspension::bytes, Stage::killed, Stage::killed) < bytes;
  };
  for (Entry& entry : suspensions_) {
    const Stage stage = entry.second.stage;
    if ((stage == Stage::to_release || stage == Stage::releasing) && is_short()) kill(entry);
  }
  while (is_short() && make_room_for_a_process()) {
  }
}

bool Suspensions::make_room_for_a_process() {
  Entry* least = least_promising();
  if (least == nullptr) return false;
  controller_.queue(Evicted{least->first});
  kill(*least);
  return true;
}

Suspensions::Entry* Suspensions::least_promising() {
  Entry* least = nullptr;
  for (Entry& entry : suspensions_) {
    if (entry.second.stage == Stage::suspended &&
        (least == nullptr || entry.second.promise <= least->second.promise))
      least = &entry;
  }
  return least;
}

void Suspensions::evict(Entry& entry) {
  controller_.queue(Evicted{entry.first});
  tell_to_end(entry);
  queue_release(entry);
}

void Suspensions::kill(Entry& entry) {
  if (std::exchange(entry.second.stage, Stage::killed) == Stage::releasing) --releasing_;
  for (auto& [pid, worker] : workers_) {
    if (!worker.task || worker.task->attempt != entry.first) continue;
    worker.task->killed = true;
    send_signal_to_group(pid, Signal::kill);
  }
  for (const Pid pid : entry.second.processes) send_signal(pid, Signal::kill);
  let_go_on(entry.second);
}

void Suspensions::tell_to_end(const Entry& entry) {
  for (const Pid pid : entry.second.workers)
    workers_.at(pid).channel->send(Wake{entry.first, Verdict::pause});
}

void Suspensions::let_go_on(Suspension& suspension) {
  thaw(suspension.processes);
  for (const Pid pid : std::exchange(suspension.processes, {})) frozen_.erase(pid);
}

void Suspensions::on_wake(const Wake& wake) {
  const auto found = suspensions_.find(wake.attempt);
  if (found == suspensions_.end() || found->second.stage != Stage::suspended) return;
  if (wake.verdict != Verdict::proceed) return queue_release(*found);
  let_go_on(found->second);
  suspensions_.erase(found);
}

void Suspensions::queue_release(Entry& entry) {
  entry.second.stage = Stage::to_release;
  to_release_.push_back(entry.first);
  release_next();
}

void Suspensions::release_next() {
  while (!to_release_.empty() &&
         static_cast<double>(releasing_) < kReleasesPerCpu * allowed_cpus()) {
    const AttemptId attempt = to_release_.front();
    to_release_.pop_front();
    const auto found = suspensions_.find(attempt);
    if (found == suspensions_.end() || found->second.stage != Stage::to_release) continue;
    found->second.stage = Stage::releasing;
    ++releasing_;
    let_go_on(found->second);
    if (found->second.cleans_up) continue;
    loop_.after(kStopGraceSeconds, [this, attempt] {
      if (suspensions_.contains(attempt)) handlers_.on_overdue(attempt);
    });
  }
}

void Suspensions::on_kill(AttemptId attempt) {
  const auto found = suspensions_.find(attempt);
  if (found == suspensions_.end() || found->second.stage >= Stage::releasing) return;
  tell_to_end(*found);
  found->second.stage = Stage::releasing;
  ++releasing_;
  let_go_on(found->second);
}

void Suspensions::on_task_ended(const WorkerProcess& worker, AttemptId attempt) {
  const auto found = suspensions_.find(attempt);
  if (found == suspensions_.end()) return;
  Suspension& suspension = found->second;
  std::erase(suspension.workers, worker.pid);
  if (suspension.stage < Stage::releasing) {
    if (suspension.stage == Stage::suspended) controller_.queue(Evicted{attempt, true});
    // Those of its processes that have gone with the worker must get no signal.
    if (worker.leaving) {
      for (const Pid pid : std::exchange(suspension.processes, {})) frozen_.erase(pid);
    }
    kill(*found);
  }
  if (!suspension.workers.empty()) return;
  if (suspension.stage == Stage::releasing) --releasing_;
  suspensions_.erase(found);
  release_next();
}

}  // namespace stretto
