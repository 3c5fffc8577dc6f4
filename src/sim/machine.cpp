#include "sim/machine.h"

#include "core/overloaded.h"
#include "sim/trace.h"

namespace stretto::sim {

void Machine::transmit(double& clear_at, Timeline::Action arrive) {
  clear_at = std::max(clear_at, world_.timeline.now() + world_.delay());
  world_.timeline.at(clear_at, std::move(arrive));
}

void Machine::post(Message message) {
  if (lost_at_) return;
  if (world_.plan.faults.delay == 0) {
    receive(std::move(message));
    return;
  }
  transmit(down_clear_at_, [this, message = std::move(message)] {
    if (!lost_at_) receive(message);
  });
}

void Machine::send(Message message) {
  const Faults& faults = world_.plan.faults;
  const auto deliver_at = [this](double time, const Message& late) {
    world_.timeline.at(time, [this, late] { world_.inbox.emplace_back(Received{id_, late}); });
  };
  if (world_.happens(faults.duplicate)) {
    ++world_.tally.duplicates;
    world_.timeline.after(0, [=, this] {
      deliver_at(std::max(up_clear_at_, lost_at_.value_or(0)) + (10 * world_.some_time()), message);
    });
  }
  if (world_.strikes(faults.broken_link, &Tally::broken_links, "a link breaks")) break_link();
  if (faults.delay == 0 && !lost_at_) {
    world_.inbox.emplace_back(Received{id_, std::move(message)});
    return;
  }
  transmit(up_clear_at_, [=, this] {
    if (!lost_at_) {
      world_.inbox.emplace_back(Received{id_, message});
    } else if (world_.happens(0.5)) {
      // The driver gave the node up while this was still on its way.
      deliver_at(std::max(*lost_at_, world_.timeline.now()) + world_.some_time(), message);
    }
  });
}

// An agent that loses its driver ends its workers.
void Machine::break_link() {
  if (lost_at_) return;
  lost_at_ = world_.timeline.now() + world_.some_time();
  for (auto& [process, worker] : workers_) {
    worker.exiting = true;
    if (world_.referee) world_.referee->on_exit(process);
  }
  world_.timeline.at(*lost_at_,
                     [this] { world_.inbox.emplace_back(NodeLost{id_, "The link broke."}); });
}

template <typename Action>
void Machine::for_each(AttemptId attempt, Action action) {
  for (auto at = workers_.lower_bound({attempt, 0});
       at != workers_.end() && at->first.first == attempt; ++at) {
    if (!at->second.exiting) action(at->second);
  }
}

bool Machine::is_class(const Worker& worker) const {
  return world_.plan.workload.style == TrialStyle::trainable_class && !worker.is_rank();
}

void Machine::receive(Message message) {
  if (world_.plan.trace) world_.trace("node {} gets {}", index_of(id_), describe(message));
  std::visit(Overloaded{
                 [&](Launch& order) { launch(std::move(order)); },
                 [&](const Reply& reply) {
                   for_each(reply.attempt, [&](Worker& worker) { on_reply(worker, reply); });
                 },
                 [&](const Wake& order) {
                   for_each(order.attempt, [&](Worker& worker) { wake(worker, order.verdict); });
                 },
                 [&](const Kill& kill) {
                   for_each(kill.attempt, [&](Worker& worker) {
                     const Ended ended = worker.returned.value_or(Ended{});
                     exit(worker, ended.busy_seconds, ended.failure);
                   });
                 },
                 [&](const Inspect& inspect) { send(Inspection{inspect.attempt, 0, "A stack"}); },
                 [](const auto&) {},
             },
             message);
}

Machine::Worker* Machine::find(ProcessId process) {
  const auto found = workers_.find(process);
  return found == workers_.end() || found->second.exiting ? nullptr : &found->second;
}

template <Machine::Move move>
void Machine::after(double seconds, const Worker& worker) {
  world_.timeline.after(seconds, [this, process = worker.id()] {
    Worker* alive = find(process);
    if (alive == nullptr) return;
    if (world_.strikes(world_.plan.faults.killed_worker, &Tally::killed_workers, "a worker dies")) {
      exit(*alive, {}, Failure{.kind = FailureKind::signal, .infrastructure = world_.happens(0.5)});
    } else {
      (this->*move)(*alive);
    }
  });
}

void Machine::launch(Launch launch) {
  Worker& worker = workers_[{launch.attempt, launch.rank.index}];
  worker = {std::move(launch), ++world_.last_pid};
  if (world_.referee) world_.referee->on_launch(id_, worker.launch, worker.pid);
  after<&Machine::load>(world_.plan.workload.start_seconds, worker);
  send(Started{worker.launch.attempt, worker.pid, worker.launch.rank.index});
}

void Machine::load(Worker& worker) {
  const Workload& workload = world_.plan.workload;
  const ResumePoint& resume = worker.launch.resume;
  if (resume.checkpoint_path.empty() || workload.style == TrialStyle::forgetful_function) {
    begin_step(worker);
    return;
  }
  if (world_.referee) world_.referee->on_load(worker.launch);
  worker.weights = world_.disk.checkpoints.at(resume.checkpoint_path).weights;
  worker.sequence = resume.sequence;
  worker.total_seconds = resume.total_seconds;
  after<&Machine::begin_step>(workload.resume_seconds, worker);
}

void Machine::begin_step(Worker& worker) {
  auto step = world_.plan.workload.step({worker.launch.attempt, worker.launch.config,
                                         worker.sequence + 1, worker.weights, worker.launch});
  if (!step) {
    finish(worker, {});
    return;
  }
  worker.step = *std::move(step);
  after<&Machine::finish_step>(worker.step.seconds, worker);
}

void Machine::finish_step(Worker& worker) {
  Step& step = worker.step;
  worker.busy_seconds += step.seconds;
  if (step.failure) {
    finish(worker, std::move(step.failure));
    return;
  }
  const bool saves_itself = is_class(worker);
  const bool loads = world_.plan.workload.style != TrialStyle::forgetful_function;
  Report report{.sequence = ++worker.sequence,
                .metrics = std::move(step.metrics),
                .unix_time = world_.timeline.now(),
                .step_seconds = step.seconds,
                .total_seconds = worker.total_seconds += step.seconds,
                .steps_since_restore = ++worker.reports,
                .seconds_since_restore = worker.busy_seconds,
                .pid = worker.pid,
                .can_pause = saves_itself || (step.checkpoints && loads),
                .saves_on_stop = saves_itself};
  step.checkpoints = step.checkpoints && worker.launch.rank.index == 0;
  if (step.checkpoints) stage(worker);
  ReportMessage sent{worker.launch.attempt,   ++worker.serial, std::move(report),
                     step.checkpoints,        loads,           saves_itself,
                     worker.launch.rank.index};
  sent.offers_suspension = world_.plan.workload.suspends;
  send(std::move(sent));
}

void Machine::stage(const Worker& worker) {
  world_.disk.staged[worker.launch.attempt] = {worker.pid, worker.sequence, worker.weights};
}

void Machine::on_reply(Worker& worker, const Reply& reply) {
  if (reply.serial != worker.serial) return;
  if (world_.referee && worker.launch.rank.index == 0) {
    world_.referee->on_acknowledged(reply.attempt, worker.sequence, worker.step.checkpoints);
  }
  if (reply.suspends) worker.suspension = reply.serial;
  const bool saves =
      is_class(worker) && (reply.wants_checkpoint || reply.verdict != Verdict::proceed);
  if (saves && !std::exchange(worker.step.checkpoints, true)) {
    stage(worker);
    send(FinalCheckpoint{reply.attempt, ++worker.serial});
  } else if (worker.suspension) {
    suspend(worker);
  } else {
    obey(worker, reply.verdict);
  }
}

void Machine::suspend(Worker& worker) {
  const double full_memory = world_.plan.faults.full_memory;
  Suspended answer{worker.launch.attempt, worker.suspension.value_or(0), worker.launch.rank.index};
  if (world_.happens(full_memory / 2)) {
    ++world_.tally.refusals;
    answer.refusal = Suspended::Refusal::no_room;
    world_.timeline.after(world_.some_time(), [this] { send(RoomToSuspend{}); });
  } else {
    worker.is_frozen = true;
    if (world_.referee) world_.referee->on_frozen(worker.id());
    if (world_.happens(full_memory))
      world_.timeline.after(world_.some_time(), [this, id = answer.attempt] { evict(id); });
  }
  send(answer);
}

void Machine::evict(AttemptId attempt) {
  bool is_frozen = false;
  for_each(attempt, [&](const Worker& worker) { is_frozen = is_frozen || worker.is_frozen; });
  if (!is_frozen || !world_.strikes(1, &Tally::evictions, "memory runs short")) return;
  const bool died = world_.happens(0.2);
  const bool is_urgent = died || world_.happens(0.5);
  send(Evicted{attempt, died});
  for_each(attempt, [&](Worker& worker) {
    if (!worker.is_frozen) return;
    is_urgent ? exit(worker, {}, {}) : wake(worker, Verdict::pause);
  });
}

// The agent itself ends a released worker that does not return.
void Machine::wake(Worker& worker, Verdict verdict) {
  if (!std::exchange(worker.suspension, std::nullopt)) return;
  if (!std::exchange(worker.is_frozen, false)) return obey(worker, verdict);
  if (verdict != Verdict::proceed) return finish(worker, {});
  ++world_.tally.wakes;
  if (world_.referee) world_.referee->on_thawed(worker.id());
  begin_step(worker);
}

void Machine::obey(Worker& worker, Verdict verdict) {
  if (verdict == Verdict::proceed) {
    begin_step(worker);
  } else if (is_class(worker) || !world_.happens(world_.plan.faults.stubborn_worker)) {
    finish(worker, {});
  } else {
    ++world_.tally.stubborn_workers;
  }
}

void Machine::finish(Worker& worker, std::optional<Failure> failure) {
  if (!worker.is_rank()) {
    exit(worker, worker.busy_seconds, std::move(failure));
    return;
  }
  worker.returned = {.busy_seconds = worker.busy_seconds, .failure = failure};
  send(Returned{worker.launch.attempt, worker.launch.rank.index, std::move(failure)});
}

void Machine::exit(Worker& worker, std::optional<double> busy_seconds,
                   std::optional<Failure> failure) {
  worker.exiting = true;
  Ended ended{worker.launch.attempt, busy_seconds, std::move(failure), true,
              worker.launch.rank.index};
  world_.timeline.after(world_.delay(), [this, ended = std::move(ended)] {
    workers_.erase({ended.attempt, ended.rank});
    if (world_.referee) world_.referee->on_exit({ended.attempt, ended.rank});
    send(ended);
  });
}

}  // namespace stretto::sim
