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
  for (auto& [attempt, worker] : workers_) {
    worker.exiting = true;
    if (world_.referee) world_.referee->on_exit(attempt);
  }
  world_.timeline.at(*lost_at_,
                     [this] { world_.inbox.emplace_back(NodeLost{id_, "The link broke."}); });
}

void Machine::receive(Message message) {
  if (world_.plan.trace) world_.trace("node {} gets {}", index_of(id_), describe(message));
  std::visit(Overloaded{
                 [&](Launch& order) { launch(std::move(order)); },
                 [&](const Reply& reply) {
                   if (Worker* worker = find(reply.attempt)) on_reply(*worker, reply);
                 },
                 [&](const Kill& kill) {
                   if (Worker* worker = find(kill.attempt)) exit(*worker, {}, {});
                 },
                 [&](const Inspect& inspect) { send(Inspection{inspect.attempt, 0, "A stack"}); },
                 [](const auto&) {},
             },
             message);
}

Machine::Worker* Machine::find(AttemptId attempt) {
  const auto found = workers_.find(attempt);
  return found == workers_.end() || found->second.exiting ? nullptr : &found->second;
}

template <Machine::Move move>
void Machine::after(double seconds, const Worker& worker) {
  world_.timeline.after(seconds, [this, attempt = worker.launch.attempt] {
    Worker* alive = find(attempt);
    if (alive == nullptr) return;
    if (world_.strikes(world_.plan.faults.killed_worker, &Tally::killed_workers, "a worker dies")) {
      exit(*alive, {}, Failure{.kind = FailureKind::signal, .infrastructure = world_.happens(0.5)});
    } else {
      (this->*move)(*alive);
    }
  });
}

void Machine::launch(Launch launch) {
  Worker& worker = workers_[launch.attempt];
  worker = {std::move(launch), ++world_.last_pid};
  if (world_.referee) world_.referee->on_launch(id_, worker.launch, worker.pid);
  after<&Machine::load>(world_.plan.workload.start_seconds, worker);
  send(Started{worker.launch.attempt, worker.pid});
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
  auto step = world_.plan.workload.step(
      {worker.launch.attempt, worker.launch.config, worker.sequence + 1, worker.weights});
  if (!step) {
    exit(worker, worker.busy_seconds, {});
    return;
  }
  worker.step = *std::move(step);
  after<&Machine::finish_step>(worker.step.seconds, worker);
}

void Machine::finish_step(Worker& worker) {
  Step& step = worker.step;
  worker.busy_seconds += step.seconds;
  if (step.failure) {
    exit(worker, worker.busy_seconds, std::move(step.failure));
    return;
  }
  const bool is_class = world_.plan.workload.style == TrialStyle::trainable_class;
  const bool loads = world_.plan.workload.style != TrialStyle::forgetful_function;
  Row row{.sequence = ++worker.sequence,
          .metrics = std::move(step.metrics),
          .unix_time = world_.timeline.now(),
          .step_seconds = step.seconds,
          .total_seconds = worker.total_seconds += step.seconds,
          .steps_since_restore = ++worker.reports,
          .seconds_since_restore = worker.busy_seconds,
          .pid = worker.pid,
          .can_pause = is_class || (step.checkpoints && loads),
          .saves_on_stop = is_class};
  if (step.checkpoints) stage(worker);
  send(Report{worker.launch.attempt, ++worker.serial, std::move(row), step.checkpoints, loads,
              is_class});
}

void Machine::stage(const Worker& worker) {
  world_.disk.staged[worker.launch.attempt] = {worker.pid, worker.sequence, worker.weights};
}

void Machine::on_reply(Worker& worker, const Reply& reply) {
  if (reply.serial != worker.serial) return;
  if (world_.referee) {
    world_.referee->on_acknowledged(reply.attempt, worker.sequence, worker.step.checkpoints);
  }
  const bool is_class = world_.plan.workload.style == TrialStyle::trainable_class;
  const bool saves = is_class && (reply.wants_checkpoint || reply.verdict != Verdict::proceed);
  if (saves && !std::exchange(worker.step.checkpoints, true)) {
    stage(worker);
    send(FinalCheckpoint{reply.attempt, ++worker.serial});
  } else if (reply.verdict == Verdict::proceed) {
    begin_step(worker);
  } else if (is_class || !world_.happens(world_.plan.faults.stubborn_worker)) {
    exit(worker, worker.busy_seconds, {});
  }
}

void Machine::exit(Worker& worker, std::optional<double> busy_seconds,
                   std::optional<Failure> failure) {
  worker.exiting = true;
  Ended ended{worker.launch.attempt, busy_seconds, std::move(failure), true};
  world_.timeline.after(world_.delay(), [this, ended = std::move(ended)] {
    workers_.erase(ended.attempt);
    if (world_.referee) world_.referee->on_exit(ended.attempt);
    send(ended);
  });
}

}  // namespace stretto::sim
