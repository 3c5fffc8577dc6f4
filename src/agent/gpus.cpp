#include "agent/gpus.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "core/error.h"
#include "os/nvml.h"
#include "os/process.h"
#include "os/variables.h"

namespace stretto {
namespace {

constexpr double kLeastFreeShare = 0.2;

// An empty list hides every GPU, and so is not the same as none.
std::optional<std::string> list_in(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

// As CUDA reads the variable: the list ends at the first entry that names no device.
std::vector<std::string> visible_gpus(std::string_view listed, std::size_t installed) {
  std::vector<std::string> names;
  for (std::string name : split(listed, ',')) {
    std::erase(name, ' ');
    std::size_t index = installed;
    const auto parsed = std::from_chars(name.data(), name.data() + name.size(), index);
    const bool by_index = parsed.ptr == name.data() + name.size() && index < installed;
    const bool by_uuid = installed > 0 && (name.starts_with("GPU-") || name.starts_with("MIG-"));
    if ((!by_index && !by_uuid) || std::ranges::find(names, name) != names.end()) break;
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> numbers_below(std::size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(std::to_string(names.size()));
  return names;
}

// Many scripts take the variable for numbers, so UUIDs are used only where MIG needs them.
std::vector<std::string> names_of(const std::vector<NvidiaGpu>& gpus) {
  if (std::ranges::none_of(gpus, &NvidiaGpu::is_split)) return numbers_below(gpus.size());
  std::vector<std::string> names;
  for (const NvidiaGpu& gpu : gpus) {
    if (!gpu.is_split) names.push_back(gpu.uuid);
    names.insert(names.end(), gpu.instances.begin(), gpu.instances.end());
  }
  return names;
}

std::vector<std::string> declared_gpus(double declared) {
  require(declared >= 0 && declared <= 65536 && declared == std::floor(declared),
          "{} must be a whole number from 0 to 65536, not {:g}.", setting_name("num_gpus"),
          declared);
  const auto count = static_cast<std::size_t>(declared);
  const char* name =
      get_env("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  const auto listed = list_in(name);
  if (!listed) return numbers_below(count);
  std::vector<std::string> names = visible_gpus(*listed, SIZE_MAX);
  require(names.size() >= count,
          R"({0} is {1}, but {2}="{3}" shows {4}. Lower {0}, or change or unset the variable.)",
          setting_name("num_gpus"), count, name, *listed, names.size());
  names.resize(count);
  return names;
}

// Left to itself, CUDA puts the fastest GPU first. Workers are told not to, unless the user has
// already named GPUs in that order.
bool numbers_are_nvmls(const std::vector<NvidiaGpu>& gpus) {
  const auto order = get_env("CUDA_DEVICE_ORDER");
  return order == "PCI_BUS_ID" || (!order && !get_env("CUDA_VISIBLE_DEVICES")) ||
         std::ranges::all_of(gpus, [&](const NvidiaGpu& it) { return it.model == gpus[0].model; });
}

}  // namespace

std::vector<std::string> find_gpus(std::optional<double> declared) {
  if (declared) return declared_gpus(*declared);
  const std::vector<NvidiaGpu> gpus = read_nvml().gpus;
  const auto listed = list_in("CUDA_VISIBLE_DEVICES");
  return listed ? visible_gpus(*listed, gpus.size()) : names_of(gpus);
}

std::vector<std::string> assigned_gpus() {
  return visible_gpus(get_env("CUDA_VISIBLE_DEVICES").value_or(""), SIZE_MAX);
}

std::vector<OccupiedGpu> occupied_gpus() {
  const std::vector<NvidiaGpu> gpus = read_nvml().gpus;
  std::vector<OccupiedGpu> occupied;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const NvidiaGpu& gpu = gpus[index];
    if (gpu.free_bytes >= kLeastFreeShare * gpu.total_bytes) continue;
    occupied.push_back({{gpu.uuid}, gpu.free_bytes, gpu.total_bytes});
    if (numbers_are_nvmls(gpus)) occupied.back().names.push_back(std::to_string(index));
  }
  return occupied;
}

std::string gpu_driver_trouble() {
  const std::string error = read_nvml().error;
  if (error.empty()) return "";
  return format(R"(NVIDIA's driver answers "{}". Mend it until nvidia-smi works; after an upgrade )"
                "that takes a reboot.",
                error);
}

std::optional<std::vector<std::string>> chosen_gpus(const std::vector<std::string>& variables) {
  const auto listed = find_variable(variables, "CUDA_VISIBLE_DEVICES");
  return listed ? std::optional(visible_gpus(*listed, SIZE_MAX)) : std::nullopt;
}

NodeSpec with_chosen_gpus(NodeSpec node, const std::vector<std::string>& variables) {
  const auto chosen = chosen_gpus(variables);
  if (!chosen) return node;
  std::erase_if(node.gpu_names, [&](const std::string& name) {
    return std::ranges::find(*chosen, name) == chosen->end();
  });
  for (Amount& amount : node.resources.amounts) {
    if (amount.name == kGpu) amount.units = std::ssize(node.gpu_names) * kWhole;
  }
  return node;
}

}  // namespace stretto
