// What `stretto run` is asked to do, by flags or by a file.
#pragma once

#include <optional>
#include <string>

#include "cli/arguments.h"
#include "control/new_run.h"
#include "fleet/platform.h"
#include "program/program.h"

namespace stretto {

// What may differ each time that a run is started.
struct InvocationOptions {
  PlatformOptions platform;
  bool quiet = false;
  bool json = false;
  bool tensorboard = false;
};

struct Sweep {
  Settings settings = new_settings();
  Program program;
  InvocationOptions invocation;

  // Unlike the number of samples, this also cuts a grid short.
  std::optional<std::int64_t> most_trials;
  std::optional<double> target;
  // The configs that run first.
  List points;
  NamedQuantities least;
  NamedQuantities most;
  std::int64_t workers = 0;
  std::int64_t most_workers = 0;
  std::string placement = "PACK";
  std::string storage;
  bool in_scratch = false;
  // What finalize() takes out of the program, as NAME=value.
  std::vector<std::string> secrets;
  // The parameters that the program gets only as variables and in its file.
  std::vector<std::string> left_out;

  // Fills in what follows from the rest, and refuses what cannot work.
  void finalize();
};

// Those that `stretto resume` takes too.
std::vector<Option> invocation_options(InvocationOptions& invocation);
std::vector<Option> sweep_options(Sweep& sweep);

}  // namespace stretto
