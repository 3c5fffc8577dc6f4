#include "control/run_handle.h"

#include <algorithm>
#include <thread>

#include "control/inbox.h"
#include "core/error.h"
#include "engine/steering.h"
#include "os/clock.h"
#include "space/edit.h"
#include "state/instructions.h"
#include "view/console.h"

namespace stretto {
namespace {

constexpr auto kAnswerInterval = std::chrono::milliseconds(20);
constexpr double kAnswerSeconds = 15;
constexpr double kStopSeconds = 120;

thread_local int drivers_on_this_thread = 0;

std::string ids_where(const RunState& run, const auto& trials, const auto& holds) {
  std::vector<std::string> ids;
  for (const TrialId id : trials) {
    if (holds(run.trial(id))) ids.push_back(run.id_of(id));
  }
  return join_some(ids, 5);
}

std::string consequences_of(const RunState& run, const TrialInstruction& given, bool is_live) {
  const auto is_running = [&](const Trial& it) {
    return is_live && it.status == TrialStatus::running;
  };
  if (given.order == Order::hold) {
    const std::string running = ids_where(run, given.trials, is_running);
    return running.empty()
               ? ""
               : format(" {} will pause at the next report that loses no work.", running);
  }
  const std::string anew = ids_where(run, given.trials, [&](const Trial& it) {
    return it.last && !is_running(it) && !(is_live && it.suspension) &&
           it.resume_point() == nullptr;
  });
  if (given.order != Order::run_on || anew.empty()) return "";
  return format(" {} will start from the beginning, for want of a checkpoint.", anew);
}

}  // namespace

DrivingThread::DrivingThread() { ++drivers_on_this_thread; }
DrivingThread::~DrivingThread() { --drivers_on_this_thread; }

SetInstruction domain_changes(const Space& space, std::vector<DomainChange> domains) {
  for (DomainChange& change : domains) change.name = full_name(space, change.name);
  return {.domains = std::move(domains)};
}

const RunState& RunHandle::state_to_come() {
  // The inbox is read first, since the driver deletes a file only once the journal has it.
  std::vector<Instructed> waiting = read_inbox(view_.location());
  view_.catch_up();
  ahead_.reset();
  for (Instructed& instructed : waiting) {
    if (view_.state().receipt_for(instructed.id) != nullptr) continue;
    if (!ahead_) ahead_ = view_.state();
    instructed.refusal = refusal_of(*ahead_, instructed.instruction, view_.live());
    ahead_->apply({ahead_->latest_time(), std::move(instructed)});
  }
  return ahead_ ? *ahead_ : view_.state();
}

RunHandle::Answer RunHandle::order(Order order, const std::vector<std::string>& trials) {
  const RunState& run = state_to_come();
  TrialInstruction given{order};
  for (const std::string& name : trials) given.trials.push_back(trial_named(run, name).id);
  return send(given, consequences_of(run, given, view_.live()));
}

RunHandle::Answer RunHandle::add(const Dict& values, const std::optional<std::string>& source) {
  const RunState& run = state_to_come();
  AddInstruction added;
  if (source) added.source = trial_named(run, *source).id;
  for (const auto& [name, value] : values)
    stretto::set(added.values, full_name(run.settings().space, to_text(name)), value);
  if (!source || run.trial(*added.source).stop_reason != StopReason::returned)
    return send(added, "");
  return send(added, format(" {} ran to its end, so the new trial has work left only if its config "
                            "asks for more epochs.",
                            run.id_of(*added.source)));
}

RunHandle::Answer RunHandle::set(Dict settings, std::vector<DomainChange> domains,
                                 const std::optional<std::vector<std::string>>& gpus) {
  const RunState& run = state_to_come();
  SetInstruction change = domain_changes(run.settings().space, std::move(domains));
  change.settings = std::move(settings);
  if (gpus) {
    const bool uses_all = *gpus == std::vector<std::string>{"all"};
    change.lent_gpus = uses_all ? std::vector<std::string>() : gpus_other_than(run, *gpus);
  }
  Answer answer = send(change, "");
  if (!answer.is_recorded) return answer;
  const RunState& now = view_.state();
  const auto on_lent = [&](const Trial& trial) { return now.holds_lent_gpu(trial); };
  if (const std::string ids = ids_where(now, now.running(), on_lent); !ids.empty())
    append(answer.text, " {} will leave them at the next checkpoint, or else on ending.", ids);
  if (std::ssize(now.running()) > now.settings().max_concurrent.value_or(INT64_MAX))
    answer.text += " The trials beyond the limit will pause at the next report that loses no work.";
  return answer;
}

RunHandle::Answer RunHandle::send(const Instruction& instruction, const std::string& consequences) {
  check_instruction(ahead_ ? *ahead_ : view_.state(), instruction, view_.live());
  const RunState& run = view_.state();
  const std::string id = send_instruction(view_.location(), instruction);
  const double deadline = steady_now() + (drivers_on_this_thread > 0 ? 0 : kAnswerSeconds);
  const auto is_answered = [&] {
    const Receipt* receipt = run.receipt_for(id);
    // No trial is created until a node is up.
    return receipt != nullptr &&
           (!std::holds_alternative<AddInstruction>(instruction) || receipt->trial ||
            !receipt->refusal.empty() || !run.cluster().any_up());
  };
  while (view_.live() && !is_answered() && steady_now() < deadline) {
    std::this_thread::sleep_for(kAnswerInterval);
    view_.catch_up();
  }
  const std::string asked = describe(run, instruction);
  const Receipt* receipt = run.receipt_for(id);
  if (receipt == nullptr && view_.live())
    return {.text = format("Sent: {}. The driver has not answered yet; it applies when it does.",
                           asked)};
  if (receipt == nullptr) {
    return {.text = format("Kept for the next resume: {}.{} No driver is running; go on with: {}",
                           asked, consequences,
                           how_to_resume(run.settings(), view_.location().path()))};
  }
  require(receipt->refusal.empty(), "{}", receipt->refusal);
  Answer answer{.is_recorded = true, .text = format("Done: {}.{}", asked, consequences)};
  if (receipt->trial) {
    answer.trial = run.id_of(*receipt->trial);
    append(answer.text, " It is {}, and gets the next free slot.", *answer.trial);
  }
  return answer;
}

RunHandle::Answer RunHandle::stop_run() {
  view_.catch_up();
  const std::string& folder = view_.location().folder;
  const auto holder = driver_of(folder);
  if (!holder) return {.text = "No driver is running it."};
  // A folder has one driver, which may be carrying on an earlier run than the newest.
  const RunLocation driven{folder, holder->run > 0 ? holder->run : newest_run(folder)};
  send_instruction(driven, StopInstruction{});
  if (drivers_on_this_thread > 0) return {.text = "Sent: stop the run."};
  const double deadline = steady_now() + kStopSeconds;
  while (const auto driver = driver_of(folder)) {
    if (steady_now() > deadline)
      fail(ErrorKind::in_use,
           "The driver, {}, has not stopped after {}. It may be in a callback, or suspended.",
           driver->name, duration_text(kStopSeconds));
    std::this_thread::sleep_for(kAnswerInterval);
  }
  view_.catch_up();
  return {.is_recorded = true,
          .text = "Stopped. To go on: " + how_to_resume(view_.state().settings(), driven.path())};
}

}  // namespace stretto
