// Instructions in words, and trials and GPUs by the names that users give them.
#pragma once

#include <string>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// "stop ab12c_00003", or "set lr=loguniform(1e-05, 1)".
std::string describe(const RunState& run, const Instruction& instruction);

// Its id, its number, or "best".
const Trial& trial_named(const RunState& run, const std::string& name);

// What the run would have to lend so that it uses only these GPUs. Each is named as in
// CUDA_VISIBLE_DEVICES, for every node, or as HOST:NAME.
std::vector<std::string> gpus_other_than(const RunState& run, const std::vector<std::string>& used);

}  // namespace stretto
