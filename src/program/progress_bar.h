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
  // Lightning's Rich bar shows an epoch's last numbers only as the next one begins.
  bool lags = false;
  std::optional<std::int64_t> epoch;
  // The parts that may hold metrics.
  std::string words;
  // What was printed on the same line afterwards.
  std::string_view rest;
};

// Of tqdm's or Rich's. Neither marks its last drawing.
std::optional<BarDrawing> bar_in(std::string_view line);

// Keras ends each bar with the epoch's results, so the drawings before it is full add nothing.
enum class KerasLine : std::uint8_t { other, epoch_heading, unfinished_bar, full_bar };
KerasLine keras_line_kind(std::string_view line);

}  // namespace stretto
