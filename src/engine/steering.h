#pragma once

#include "engine/attempts.h"
#include "engine/outbox.h"

namespace stretto {

// Carries out the user's instructions. An instruction only changes the run's state, and this part
// then brings each trial in line with that. So a driver that is killed in between loses nothing.
class Steering {
 public:
  Steering(const RunState& run, const Attempts& attempts, Outbox& out)
      : run_(run), attempts_(attempts), out_(out) {}

  // Records it, with the cause if it is refused. `is_live` is false while a run is being restored.
  void on(Instructed instructed, bool is_live);
  void observe(const Fact& fact);
  // Stops, reopens or wakes the trials that are not as the user has ordered.
  void enforce();

  // Changes the scheduler's decision for a trial that has an order, or that has to make room.
  void overrule(const Trial& trial, Report& report, Decision& decision) const;
  // Says so once nothing is left to do but the trials that the user holds back.
  void on_only_held_trials();

 private:
  void enforce(const Trial& trial);
  bool must_make_room(const Trial& trial) const;

  const RunState& run_;
  const Attempts& attempts_;
  Outbox& out_;
  TrialSet due_;
};

// Refuses an instruction that cannot be carried out. Whoever sends one asks this first, and the
// driver asks again, since the run may have moved on.
void check_instruction(const RunState& run, const Instruction& instruction, bool is_live);
// The same as a message, which is empty if the instruction can be carried out.
std::string refusal_of(const RunState& run, const Instruction& instruction, bool is_live);

// An instruction that has waited for a resume gives way to what the resume itself has changed.
void drop_overridden(Instructed& waited, const Settings& stored, const Settings& given);

}  // namespace stretto
