#include "os/nvml.h"

#include <dlfcn.h>

#include <array>
#include <cstdint>

#include "core/text.h"

namespace stretto {
namespace {

using Device = void*;

constexpr int kSuccess = 0;
constexpr int kFunctionNotFound = 13;

struct Memory {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

class Nvml {
 public:
  explicit Nvml(void* library) : library_(library) {}

  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function == nullptr ? kFunctionNotFound : function(arguments...);
  }

  std::string error_text(int code) const {
    auto* describe = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "nvmlErrorString"));
    return describe == nullptr ? format("error {}", code) : describe(code);
  }

  NvidiaGpu gpu(unsigned index) const {
    Device device = nullptr;
    if (call("nvmlDeviceGetHandleByIndex_v2", index, &device) != kSuccess) return {};
    NvidiaGpu found{string_of("nvmlDeviceGetUUID", device), string_of("nvmlDeviceGetName", device)};
    if (Memory memory; call("nvmlDeviceGetMemoryInfo", device, &memory) == kSuccess) {
      found.free_bytes = static_cast<double>(memory.free);
      found.total_bytes = static_cast<double>(memory.total);
    }
    unsigned mode = 0;
    unsigned pending_mode = 0;
    unsigned most = 0;
    found.is_split = call("nvmlDeviceGetMigMode", device, &mode, &pending_mode) == kSuccess &&
                     mode == 1 && call("nvmlDeviceGetMaxMigDeviceCount", device, &most) == kSuccess;
    for (unsigned slot = 0; slot < most; ++slot) {
      Device instance = nullptr;
      if (call("nvmlDeviceGetMigDeviceHandleByIndex", device, slot, &instance) == kSuccess)
        found.instances.push_back(string_of("nvmlDeviceGetUUID", instance));
    }
    return found;
  }

 private:
  std::string string_of(const char* name, Device device) const {
    std::array<char, 128> buffer{};
    const int code = call(name, device, buffer.data(), static_cast<unsigned>(buffer.size() - 1));
    return code == kSuccess ? buffer.data() : "";
  }

  void* library_;
};

}  // namespace

NvidiaGpus read_nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return {};
  const Nvml nvml(library);
  NvidiaGpus found;
  int code = nvml.call("nvmlInit_v2");
  if (code == kSuccess) {
    unsigned count = 0;
    code = nvml.call("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; code == kSuccess && index < count; ++index)
      found.gpus.push_back(nvml.gpu(index));
    nvml.call("nvmlShutdown");
  }
  if (code != kSuccess) found.error = nvml.error_text(code);
  dlclose(library);
  return found;
}

}  // namespace stretto
