#pragma once

#include <limits>

#include "engine/protocol.h"
#include "state/run_state.h"

namespace stretto {

constexpr double kNever = std::numeric_limits<double>::infinity();

// All that a part of the engine can do. Each part reads the run, keeps its own state private, and
// acts through this. Every call takes effect before it returns.
class Outbox {
 public:
  virtual ~Outbox() = default;

  virtual double now() const = 0;
  // Set once the run is stopping.
  virtual std::optional<Ending> ending() const = 0;

  virtual void record(Fact fact) = 0;
  // Sends the message to each node of the trial's attempt.
  virtual void send(const Trial& trial, Message message) = 0;
  virtual void command(Command command) = 0;
  // A finding that repeats an earlier one's code and subject is dropped, but gives its trials to
  // one that names none.
  virtual void add_finding(Finding finding) = 0;
  virtual void kill(const Trial& trial) = 0;
  // Ends a suspended trial's processes. Once they are gone, a `reason` ends the trial too.
  virtual void release(const Trial& trial, std::optional<StopReason> reason) = 0;
  // Whether a suspended trial's processes are on their way out.
  virtual bool is_releasing(TrialId trial) const = 0;
  virtual void stop_run(Ending ending, std::string message) = 0;
  // One of the attempt's deadlines has moved.
  virtual void reschedule(TrialId trial) = 0;
};

}  // namespace stretto
