// The limits that docs/limits.md states.
#pragma once

#include <cstddef>

namespace stretto {

constexpr int kMaxNesting = 32;
constexpr std::size_t kMaxParameters = 10'000;
// This limits the output of one process in one attempt.
constexpr std::size_t kMaxOutputBytes = std::size_t{1} << 30U;
constexpr int kMaxRanks = 65'536;
// A run and the runs that its trials start. Each takes a whole machine, so they multiply.
constexpr int kMaxRunLevels = 2;
constexpr std::size_t kMaxReportBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxConfigBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 20U;

// How long the `finally` blocks and exit handlers of a function that is stopped may take.
constexpr double kStopGraceSeconds = 5;

}  // namespace stretto
