#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/random.h"

namespace stretto {

// Sobol's sequence with Joe and Kuo's direction numbers, under Matousek's linear scrambling and a
// digital shift. Any 2^k points from a multiple of 2^k on fill each axis's 2^k cells once.
class Sobol {
 public:
  Sobol(std::size_t width, Random random);

  std::vector<double> point(std::uint32_t index) const;

 private:
  static constexpr std::size_t kBits = 32;
  struct Dimension {
    std::array<std::uint32_t, kBits> directions{};
    std::uint32_t shift = 0;
  };

  std::vector<Dimension> dimensions_;
};

}  // namespace stretto
