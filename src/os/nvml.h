#pragma once

#include <string>
#include <vector>

namespace stretto {

struct NvidiaGpu {
  std::string uuid;
  std::string model;
  // Both are 0 if the driver will not say.
  double free_bytes = 0;
  double total_bytes = 0;
  // Set if it is split by MIG, and then only these UUIDs can be used.
  bool is_split = false;
  std::vector<std::string> instances;
};

struct NvidiaGpus {
  // They are in the order of their bus ids, as nvidia-smi lists them.
  std::vector<NvidiaGpu> gpus;
  // Set if NVML is installed and does not work.
  std::string error;
};

// NVML comes with the driver, so it is loaded at run time. Unlike CUDA, it does not spoil forking.
NvidiaGpus read_nvml();

}  // namespace stretto
