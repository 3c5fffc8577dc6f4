#pragma once

#include <string>

#include "wire/messages.h"

namespace stretto {

std::string working_folder_of(const Launch& launch);
void enter_folder(const std::string& folder);

// Takes a worker through its trials' working folders. Making and deleting a folder costs more than
// a whole empty trial, so a reused worker takes an empty one along to its next trial.
class WorkingDirectory {
 public:
  void enter(const Launch& launch);
  // When a trial has ended for good, and another may follow.
  void offer_if_empty();
  // Around a dismissed worker's exit handlers, which may write there too.
  void return_to_last();
  void remove_if_empty() const;

 private:
  std::string current_;
  bool is_offered_ = false;
  bool has_returned_ = false;
};

}  // namespace stretto
