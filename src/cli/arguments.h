#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/value.h"

namespace stretto {

using Words = std::vector<std::string>;

// docs/command.md lists these exit statuses.
enum Exit : std::uint8_t {
  kSuccess = 0,
  kTrialsFailed = 1,
  kBadInput = 2,
  kSystemFailed = 3,
  kInUse = 4,
  kInterrupted = 130
};

struct Option {
  std::string name;
  // What the help calls its value; empty for a switch, which is given "true".
  std::string value_name;
  std::string help;
  std::function<void(const std::string&)> apply;
};

struct Usage {
  // This is what follows "stretto " in the usage line.
  std::string synopsis;
  std::string purpose;
  std::vector<Option> options;
  std::string examples;
};

Option text_option(std::string name, std::string value_name, std::string help, std::string& target);
Option switch_option(std::string name, std::string help, bool& target);
Option json_option(bool& json);

// Applies the options and returns the other words. For --help it prints that, and exits.
Words parse_arguments(const Usage& usage, const Words& words);
[[noreturn]] void show_help(const Usage& usage);

double parse_real(std::string_view written);
std::int64_t parse_whole(std::string_view written);
// "90", "90s", "15m", "2h", "1d" or "1:30:00".
double parse_seconds(std::string_view written);
// "512M", "8G" or "8GiB"; all are powers of 1,024.
double parse_bytes(std::string_view written);
bool parse_switch(std::string_view written);
// NAME=VALUE.
std::pair<std::string, std::string> parse_assignment(std::string_view written);

void print(std::string_view lines);
void print_json(const Value& value);

}  // namespace stretto
