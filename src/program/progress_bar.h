// One drawing of a progress bar, as tqdm, Rich and Keras make it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stretto {

struct BarDrawing {
  // The same for each drawing of a bar, and for the bar that takes its place in the next epoch.
  std::string identity;
  double count = 0;
  bool is_full = false;
  std::optional<std::int64_t> epoch;
  // The parts that may hold metrics.
  std::string words;
  // What was printed on the same line afterwards.
  std::string_view rest;
};

// Of tqdm's or Rich's. Neither marks its last drawing.
std::optional<BarDrawing> bar_in(std::string_view line);
// Keras ends each bar with a line of the epoch's results, so the drawings before it add nothing.
bool is_unfinished_keras_bar(std::string_view line);

}  // namespace stretto
