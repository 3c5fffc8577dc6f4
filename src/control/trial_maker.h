#pragma once

#include <unordered_set>

#include "control/frontend.h"
#include "journal/layout.h"

namespace stretto {

// Turns a suggested config into a trial, with the front end's help: its computed parameters, its
// request and its names.
class TrialMaker {
 public:
  TrialMaker(const RunState& run, const RunLocation& location, FrontEnd& frontend)
      : run_(run), location_(location), frontend_(frontend) {}

  TrialCreated make(Value config);
  Explored make_clone(Cloned clone, std::uint64_t seed) const;

 private:
  // Returns the config's request.
  Request complete(Value& config, bool is_clone, Random seeds) const;

  const RunState& run_;
  const RunLocation& location_;
  FrontEnd& frontend_;
  // The trials' folders, once the user has named any.
  std::unordered_set<std::string> directories_;
};

}  // namespace stretto
