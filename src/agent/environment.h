#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wire/messages.h"

namespace stretto {

// The number of runs that this process is in a trial of, each inside a trial of the one before.
int enclosing_runs();

// The size of a trial's thread pools, unless the user has set OMP_NUM_THREADS.
std::uint32_t default_threads(const Resources& request);

// The environment that workers inherit.
class WorkerEnvironment {
 public:
  // `inherited` holds NAME=value.
  WorkerEnvironment(const Setup& setup, std::vector<std::string> inherited);

  const std::vector<std::string>& variables() const { return variables_; }
  // The same with these changes, and without what this agent has chosen for its own workers.
  std::vector<std::string> for_another_agent(const std::vector<std::string>& changes) const;
  const std::string& stack_file() const { return stack_file_; }
  // 0 if the user has set OMP_NUM_THREADS.
  std::uint32_t threads_for(const Resources& request) const;
  bool user_chose_gpus() const { return user_chose_gpus_; }

 private:
  std::vector<std::string> variables_;
  std::string stack_file_;
  bool user_chose_threads_ = false;
  bool user_chose_gpus_ = false;
};

}  // namespace stretto
