#pragma once

#include <string>

#include "os/signals.h"
#include "wire/messages.h"

namespace stretto {

// The ranks of one node share it.
std::string working_folder_of(const Launch& launch);
void enter_folder(const std::string& folder);
// Gives the trial what a worker that has died had written into its own folder.
void rescue_working_files(const std::string& working_folder, Pid worker);

// Takes a worker through its trials' working folders. Making and deleting one costs as much as a
// whole empty trial. So while a reused worker's trials are that short and write nothing, it stays
// in a folder of its own, which becomes the trial's as soon as one has left something there.
class WorkingDirectory {
 public:
  void enter(const Launch& launch);
  const std::string& path() const { return is_in_own_ ? own_ : trials_; }
  void on_trial_end(double seconds, bool is_reused);
  // Call it before a dismissed worker's exit handlers, since its last trial's folder may be gone.
  void on_dismissal();
  // What those have written goes to its last trial.
  void on_exit() const;

 private:
  void enter_own();

  std::string trials_;
  std::string own_;
  bool is_in_own_ = false;
  bool expects_nothing_ = false;
};

}  // namespace stretto
