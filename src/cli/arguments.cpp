#include "cli/arguments.h"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <cmath>
#include <cstdio>
#include <sstream>

#include "core/error.h"
#include "core/json.h"
#include "core/registry.h"
#include "os/files.h"
#include "program/secrets.h"

namespace stretto {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

po::options_description description_of(const Usage& usage) {
  po::options_description description("Options", kHelpWidth);
  for (const Option& option : usage.options) {
    if (option.value_name.empty()) {
      description.add_options()(option.name.c_str(), option.help.c_str());
    } else {
      description.add_options()(option.name.c_str(),
                                po::value<std::string>()->value_name(option.value_name),
                                option.help.c_str());
    }
  }
  description.add_options()("help,h", "Show this");
  return description;
}

std::vector<po::option> parse(const Usage& usage, const Words& words) {
  // An abbreviation would stop working when a later release adds an option that starts alike.
  constexpr int kStyle =
      po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser(words)
        .options(description_of(usage))
        .style(kStyle)
        .run()
        .options;
  } catch (const po::unknown_option& error) {
    Words names;
    for (const Option& option : usage.options) names.push_back("--" + option.name);
    const std::string typed = error.get_option_name();
    fail_unknown("option", typed.substr(0, typed.find('=')), names);
  } catch (const po::invalid_command_line_syntax& error) {
    fail(ErrorKind::invalid, "{} {} value.", error.get_option_name(),
         error.kind() == po::invalid_syntax::extra_parameter ? "takes no" : "needs a");
  }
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

Option json_option(bool& json) { return switch_option("json", "Print JSON", json); }

void show_help(const Usage& usage) {
  std::ostringstream options;
  if (!usage.options.empty()) options << '\n' << description_of(usage);
  print(format("Usage: stretto {}\n\n{}\n{}\nExamples:\n{}", usage.synopsis, usage.purpose,
               options.str(), indent(usage.examples, "  ")));
  std::exit(kSuccess);
}

Words parse_arguments(const Usage& usage, const Words& words) {
  Words others;
  for (const po::option& given : parse(usage, words)) {
    if (given.string_key == "help") show_help(usage);
    const std::string value = given.value.empty() ? "true" : given.value[0];
    const auto option = std::ranges::find(usage.options, given.string_key, &Option::name);
    if (option == usage.options.end()) {
      others.push_back(value);
      continue;
    }
    try {
      option->apply(value);
    } catch (const Error& error) {
      // A message that begins with the setting's name needs no other start.
      if (error.marked().starts_with(kSettingMark)) throw;
      const bool is_shown = !given.value.empty() && option->name != "env";
      fail(error.kind(), "--{}{}: {}", option->name,
           is_shown ? format(" {}", cut(hide_in_uris(value, asterisks), 80)) : "", error.marked());
    }
  }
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

void print_json(const Value& value) { print(strict_json(value)); }

}  // namespace stretto
