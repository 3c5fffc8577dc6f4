#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stretto {

constexpr std::string_view kCpu = "CPU";
constexpr std::string_view kGpu = "GPU";
constexpr std::string_view kMemory = "memory";

// Amounts are fixed-point, so that ten tenths of a GPU make exactly one. Memory is in bytes.
constexpr std::int64_t kWhole = 10'000;

struct Amount {
  std::string name;
  std::int64_t units = 0;

  double quantity() const;
  bool operator==(const Amount&) const = default;
};

// What a process asks for or a node has. Sorted by name, and without zeros.
struct Resources {
  std::vector<Amount> amounts;

  std::int64_t units(std::string_view name) const;
  double quantity(std::string_view name) const;
  bool operator==(const Resources&) const = default;
};

using NamedQuantities = std::vector<std::pair<std::string, double>>;

// Adds up repeated names, and takes "cpu" and "gpu" in either case.
Resources make_resources(const NamedQuantities& quantities);

bool covers(const Resources& held, const Resources& wanted);
// Name by name.
Resources larger_of(Resources left, const Resources& right);

// "2", or for memory "1.5 GiB".
std::string quantity_text(const Amount& amount);
// "2 CPUs", "1.5 GiB of memory", "1 of 'licence'".
std::string describe(const Amount& amount);
std::string describe(const Resources& resources);

}  // namespace stretto
