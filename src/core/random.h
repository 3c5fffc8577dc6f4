#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace stretto {

// SplitMix64. The standard distributions differ between libraries, and a seed must give the same
// draws everywhere. Seeding is free, so each trial gets a stream of its own.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // An independent generator that depends only on this one's state and on `label`.
  Random stream(std::uint64_t label) const { return Random(mix(mix(state_) + mix(label + kStep))); }

  std::uint64_t bits() { return mix(state_ += kStep); }
  // Draws from [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  double uniform(double lower, double upper) { return std::lerp(lower, upper, uniform()); }
  bool chance(double probability) { return uniform() < probability; }

  // Draws from [0, count), without bias.
  std::uint64_t below(std::uint64_t count) {
    const std::uint64_t rejected = (0 - count) % count;
    std::uint64_t draw = bits();
    while (draw < rejected) draw = bits();
    return draw % count;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;

  static constexpr std::uint64_t mix(std::uint64_t word) {
    word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9;
    word = (word ^ (word >> 27U)) * 0x94D049BB133111EB;
    return word ^ (word >> 31U);
  }

  std::uint64_t state_;
};

// What a run's seed is used for. Each use draws from its own stream.
enum class SeedUse : std::uint8_t {
  suggestion,
  computed_parameter,
  trial,
  bracket,
  exploit,
  mutation,
  forecast,
  addition,
  rerun,
};

inline Random random_for(std::uint64_t seed, SeedUse use, std::uint64_t index) {
  return Random(seed).stream(static_cast<std::uint64_t>(use)).stream(index);
}

}  // namespace stretto
