// An executable as a trainable.
#pragma once

#include <string>
#include <vector>

#include "core/value.h"

namespace stretto {

struct Program {
  // These two may hold placeholders.
  std::vector<std::string> command;
  // NAME=value.
  std::vector<std::string> environment;
  // Regular expressions for its lines of metrics; none for the usual forms.
  std::vector<std::string> patterns;
  // Where it runs; empty for a scratch folder of the trial's own.
  std::string directory;
  // A line is a report if it has this metric; if empty, any metric.
  std::string metric;
  // Parameters that are drawn as floats in whole steps, and that it gets as integers.
  std::vector<std::string> whole_numbers;
  // Variables whose values are not stored, each with a check of its value.
  Dict withheld;
  // What each ${envvar:NAME} stands for. Only a program that is about to run has these.
  Dict variables;
  // The user wants no warm Python.
  bool starts_cold = false;
  // It comes from a sweep file, and may be written for W&B's agent.
  bool may_use_wandb = false;

  // Returns the form that the settings store.
  Value to_value() const;
  static Program from(const Value& stored);
};

// What placeholders stand for, besides the parameters.
struct TrialPlaces {
  std::string trial_id;
  std::string trial_dir;
  std::string params_file;
  std::string checkpoint_dir;
  std::string resume_dir;
};

// Fills in {name} and W&B's ${args} and the like. A value never becomes more than one argument.
std::vector<std::string> command_for(const Program& program, const Value& config,
                                     const TrialPlaces& places);
// Fills in what is the same for every trial, and leaves the other placeholders.
std::vector<std::string> with_fixed_parts(const Program& program, std::vector<std::string> words);
// NAME=value: the user's own, each parameter as STRETTO_PARAM_NAME, and the places.
std::vector<std::string> variables_for(const Program& program, const Value& config,
                                       const TrialPlaces& places);
// Refuses a placeholder that looks like a parameter's misspelt name. Other braces are the
// program's.
void check_placeholders(const Program& program, const Value& config);
// The parameters that neither the command nor its variables mention.
std::vector<std::string> parameters_left_out(const Program& program, const Value& config);
// Each NAME of ${envvar:NAME}, with the word that has it.
std::vector<std::pair<std::string, std::string>> variables_named_in(const Program& program);
// ${args} and its like.
std::vector<std::string> argument_macros();
// The config with the program's `whole_numbers` made integers.
Value config_for(const Program& program, const Value& config);
// "lr" gives STRETTO_PARAM_LR.
std::string variable_for_parameter(std::string_view name);

}  // namespace stretto
