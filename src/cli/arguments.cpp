#include "cli/arguments.h"

#include <getopt.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "control/spec_parser.h"
#include "core/error.h"
#include "os/files.h"
#include "program/secrets.h"

namespace stretto {
namespace {

// Above every letter, which getopt returns for its own findings.
constexpr int kFirstOption = 256;

[[noreturn]] void refuse(const Usage& usage, std::string_view word) {
  Words names;
  for (const Option& option : usage.options) names.push_back("--" + option.name);
  fail_unknown("option", word.substr(0, word.find('=')), names);
}

}  // namespace

Option text_option(std::string name, std::string value_name, std::string help,
                   std::string& target) {
  return {std::move(name), std::move(value_name), std::move(help),
          [&target](const std::string& value) { target = value; }};
}

Option switch_option(std::string name, std::string help, bool& target) {
  return {std::move(name), "", std::move(help),
          [&target](const std::string& value) { target = parse_switch(value); }};
}

void show_help(const Usage& usage) {
  constexpr std::size_t kColumn = 27;
  std::string help = format("Usage: stretto {}\n\n{}\n", usage.synopsis, usage.purpose);
  if (!usage.options.empty()) help += "\nOptions:\n";
  for (const Option& option : usage.options) {
    append(help, "{:<{}} {}\n", format("  --{} {}", option.name, option.value_name), kColumn,
           replaced(option.help, "\n", "\n" + std::string(kColumn + 1, ' ')));
  }
  print(format("{}\nExamples:\n{}", help, indent(usage.examples, "  ")));
  std::exit(kSuccess);
}

Words parse_arguments(const Usage& usage, const Words& words) {
  std::vector<option> table;
  table.reserve(usage.options.size() + 2);
  for (const Option& own : usage.options) {
    table.push_back({own.name.c_str(), own.value_name.empty() ? no_argument : required_argument,
                     nullptr, kFirstOption + static_cast<int>(table.size())});
  }
  table.insert(table.end(), {{"help", no_argument, nullptr, 'h'}, {}});
  Words copies = {"stretto"};
  copies.insert(copies.end(), words.begin(), words.end());
  std::vector<char*> pointers;
  for (std::string& word : copies) pointers.push_back(word.data());

  Words others;
  optind = 0;
  opterr = 0;
  for (int found = 0; (found = getopt_long(static_cast<int>(pointers.size()), pointers.data(),
                                           "-:h", table.data(), nullptr)) != -1;) {
    const std::string& word = copies[static_cast<std::size_t>(optind) - 1];
    if (found == 'h') show_help(usage);
    if (found == '?')
      refuse(usage,
             optopt > 0 && optopt < kFirstOption ? format("-{}", static_cast<char>(optopt)) : word);
    require(found != ':', "{} needs a value.", word);
    if (found < kFirstOption) {
      others.emplace_back(optarg);
      continue;
    }
    const Option& given = usage.options[static_cast<std::size_t>(found - kFirstOption)];
    // An abbreviation would stop working when a later release adds an option that starts alike.
    const std::string& typed =
        optarg == word.data() ? copies[static_cast<std::size_t>(optind) - 2] : word;
    if (typed.substr(2, typed.find('=') - 2) != given.name) refuse(usage, typed);
    try {
      given.apply(optarg != nullptr ? optarg : "true");
    } catch (const Error& error) {
      const bool is_shown = optarg != nullptr && given.name != "env";
      fail(error.kind(), "--{}{}: {}", given.name,
           is_shown ? format(" {}", cut(hide_in_uris(optarg, asterisks), 80)) : "", error.what());
    }
  }
  others.insert(others.end(), copies.begin() + optind, copies.end());
  return others;
}

double parse_real(std::string_view written) {
  const double number = parse_number(trimmed(written)).value_or(Value()).number().value_or(NAN);
  require(std::isfinite(number), "'{}' is not a number.", cut(written, 80));
  return number;
}

std::int64_t parse_whole(std::string_view written) {
  const double number = parse_real(written);
  require(number == std::floor(number) && std::abs(number) <= 0x1p53,
          "'{}' is not a whole number of a usual size.", written);
  return static_cast<std::int64_t>(number);
}

double parse_seconds(std::string_view written) {
  for (const auto& [unit, seconds] : {std::pair{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}}) {
    if (written.ends_with(unit)) return parse_real(written.substr(0, written.size() - 1)) * seconds;
  }
  const Words parts = split(written, ':');
  require(parts.size() == 1 || parts.size() == 3, "Write a time as 90s, 15m, 2h or 1:30:00.");
  double seconds = 0;
  for (const std::string& part : parts) seconds = (seconds * 60) + parse_real(part);
  return seconds;
}

double parse_bytes(std::string_view written) {
  const std::size_t end = std::min(written.find_first_of("KMGTkmgt"), written.size());
  const std::string_view unit = written.substr(end);
  require(unit.size() == 1 || (!unit.empty() && (unit.substr(1) == "B" || unit.substr(1) == "iB")),
          "Write memory with a unit, as in 512M or 8G.");
  const auto power = std::string_view("KMGT").find(static_cast<char>(std::toupper(unit[0]))) + 1;
  return parse_real(written.substr(0, end)) * std::pow(1024, power);
}

bool parse_switch(std::string_view written) {
  require(written == "true" || written == "false", "It must be true or false, not '{}'.", written);
  return written == "true";
}

std::pair<std::string, std::string> parse_assignment(std::string_view written) {
  const std::size_t equals = written.find('=');
  require(equals != std::string_view::npos && equals > 0, "Write it as NAME=VALUE.");
  return {std::string(trimmed(written.substr(0, equals))), std::string(written.substr(equals + 1))};
}

void print(std::string_view lines) {
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  if (!lines.empty() && !lines.ends_with('\n')) std::fputc('\n', stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    // A reader that has gone, as with `| head`, has had what it wanted.
    if (errno == EPIPE) std::_Exit(kSuccess);
    fail_storage("write", "the output", errno);
  }
}

}  // namespace stretto
