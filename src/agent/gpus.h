// A machine's GPUs, named as CUDA_VISIBLE_DEVICES takes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/messages.h"

namespace stretto {

// Those that this process may use. With `declared`, that many are taken to exist.
std::vector<std::string> find_gpus(std::optional<double> declared);
// Those that Slurm or Ray has named for this process.
std::vector<std::string> assigned_gpus();
// Those that have too little memory left to be of use.
std::vector<OccupiedGpu> occupied_gpus();
// Why no GPU is found although the driver's library is installed; else empty.
std::string gpu_driver_trouble();

// `variables` are the user's own for workers, as NAME=value.
std::optional<std::vector<std::string>> chosen_gpus(const std::vector<std::string>& variables);
NodeSpec with_chosen_gpus(NodeSpec node, const std::vector<std::string>& variables);

}  // namespace stretto
