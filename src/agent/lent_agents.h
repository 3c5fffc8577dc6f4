#pragma once

#include <map>
#include <string>

#include "agent/environment.h"
#include "os/signals.h"

namespace stretto {

// The agents of trainers that trials have started, on the parts of this node that they borrowed.
class LentAgents {
 public:
  LentAgents(const Setup& setup, const WorkerEnvironment& environment)
      : setup_(setup), environment_(environment) {}

  void start(StartAgent order);
  // Returns once its workers are gone, so that the next trial finds their GPUs free.
  void end(AttemptId attempt);

 private:
  std::string folder_of(AttemptId attempt) const;

  const Setup& setup_;
  const WorkerEnvironment& environment_;
  std::map<AttemptId, Pid> running_;
};

}  // namespace stretto
