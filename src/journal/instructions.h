// What someone outside the driver can ask of a run. These types are part of the stored format.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ids.h"
#include "journal/settings.h"

namespace stretto {

// Stops the whole run.
struct StopInstruction {};

// What the user has last asked of one trial. It overrules the scheduler.
enum class Order : std::uint8_t { none, stop, hold, run_on };

struct TrialInstruction {
  Order order = Order::none;
  std::vector<TrialId> trials;
};

// Asks for one more trial, ahead of all that wait.
struct AddInstruction {
  // By the parameters' full names. The searcher chooses the rest, unless there is a source.
  Dict values;
  // The trial goes on from this one's newest checkpoint, and has the rest of its config.
  std::optional<TrialId> source;
};

struct DomainChange {
  std::string name;
  Space domain;
};

// The ids of the settings that can change while a run goes on.
inline constexpr std::array<std::string_view, 3> kLiveSettings = {
    "num_samples", "max_concurrent_trials", "time_budget_s"};

struct SetInstruction {
  // By their ids. -1 stands for no limit.
  Dict settings;
  std::vector<DomainChange> domains;
  // It takes the place of the settings' own.
  std::optional<std::vector<std::string>> lent_gpus;
};

using Instruction = std::variant<StopInstruction, TrialInstruction, AddInstruction, SetInstruction>;

// An instruction has come through the run's inbox. One whose id is known is not carried out again.
struct Instructed {
  std::string id;
  Instruction instruction;
  // Why it was not carried out; empty if it was.
  std::string refusal;

  // Null if it is of another kind, or was refused.
  template <typename Kind>
  const Kind* accepted() const {
    return refusal.empty() ? std::get_if<Kind>(&instruction) : nullptr;
  }
};

// Refuses a value or a name that cannot be.
Settings changed_by(const SetInstruction& change, Settings settings);

}  // namespace stretto
