#include "program/program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "space/sample.h"

namespace stretto {
namespace {

constexpr std::array<std::pair<std::string_view, std::string TrialPlaces::*>, 5> kPlaces = {
    {{"trial_id", &TrialPlaces::trial_id},
     {"trial_dir", &TrialPlaces::trial_dir},
     {"params_file", &TrialPlaces::params_file},
     {"checkpoint_dir", &TrialPlaces::checkpoint_dir},
     {"resume_dir", &TrialPlaces::resume_dir}}};

constexpr std::string_view kVariable = "envvar:";
// What each macro puts before a parameter's name.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kLeads = {
    {{"${args}", "--"},
     {"${args_no_boolean_flags}", "--"},
     {"${args_no_equals}", "--"},
     {"${args_no_hyphens}", ""},
     {"${args_append_hydra}", "+"},
     {"${args_override_hydra}", "++"}}};

List as_list(const std::vector<std::string>& strings) { return {strings.begin(), strings.end()}; }

std::vector<std::string> strings_at(const Value& stored, std::string_view name) {
  std::vector<std::string> strings;
  const Value* found = stored.find(name);
  if (const List* list = found != nullptr ? found->sequence() : nullptr) {
    for (const Value& element : *list) strings.push_back(to_text(element));
  }
  return strings;
}

std::string as_json(const Value& value) {
  std::string json;
  append_json(json, value);
  return json;
}

std::string spelt(const Value& value) {
  return value.as<std::string>() != nullptr ? to_text(value) : as_json(value);
}

std::string in_capitals(std::string_view name) {
  std::string capitals;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    capitals += std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : '_';
  }
  return capitals;
}

using Lookup = std::function<std::optional<std::string>(std::string_view name)>;

// What a value brings in is not looked at again. ${name} is a shell's, and is left alone, but
// ${envvar:NAME} is looked up with its prefix.
std::string fill_in(std::string_view word, const Lookup& lookup) {
  std::string filled;
  for (std::size_t open = 0; (open = word.find('{')) != std::string_view::npos;) {
    const std::size_t close = word.find('}', open);
    if (close == std::string_view::npos) break;
    const std::string_view name = word.substr(open + 1, close - open - 1);
    const bool has_dollar = word.substr(0, open).ends_with('$');
    const auto value = has_dollar == name.starts_with(kVariable) ? lookup(name) : std::nullopt;
    filled.append(word.substr(0, open - (value && has_dollar ? 1 : 0))).append(value.value_or("{"));
    word.remove_prefix(1 + (value ? close : open));
  }
  return filled.append(word);
}

Lookup lookup_in(const Program& program, const Value& config, const TrialPlaces& places) {
  return [&](std::string_view name) -> std::optional<std::string> {
    for (const auto& [variable, value] : program.variables) {
      if (name == format("{}{}", kVariable, to_text(variable))) return to_text(value);
    }
    const Value* value = config.find(name);
    if (value == nullptr) value = config.find(replaced(std::string(name), ".", "/"));
    if (value != nullptr) return spelt(*value);
    for (const auto& [place, member] : kPlaces) {
      if (place == name) return places.*member;
    }
    return std::nullopt;
  };
}

// None if the word is no macro of W&B's. Values are written as Python writes them.
std::optional<std::vector<std::string>> expand_macro(std::string_view word, const Value& config,
                                                     const TrialPlaces& places) {
  if (word == "${args_json}") return {{as_json(config)}};
  if (word == "${args_json_file}") return {{places.params_file}};
  const auto* macro =
      std::ranges::find(kLeads, word, &std::pair<std::string_view, std::string_view>::first);
  if (macro == kLeads.end()) return std::nullopt;
  std::vector<std::string> words;
  for (const auto& [key, value] : *config.as<Dict>()) {
    const std::string name = format("{}{}", macro->second, to_text(key));
    if (const bool* flag = value.as<bool>();
        flag != nullptr && word == "${args_no_boolean_flags}") {
      if (*flag) words.push_back(name);
    } else if (word == "${args_no_equals}") {
      words.insert(words.end(), {name, to_text(value)});
    } else {
      words.push_back(format("{}={}", name, to_text(value)));
    }
  }
  return words;
}

// Calls `visit` with what each pair of braces holds, and its word.
void for_each_placeholder(const Program& program,
                          const std::function<void(std::string_view, const std::string&)>& visit) {
  for (const auto* words : {&program.command, &program.environment}) {
    for (const std::string& word : *words) {
      fill_in(word, [&](std::string_view name) {
        visit(name, word);
        return std::nullopt;
      });
    }
  }
}

void make_whole(Value& value, const std::string& path, const std::vector<std::string>& names) {
  if (Dict* members = value.as<Dict>()) {
    for (auto& [key, member] : *members)
      make_whole(member, path.empty() ? to_text(key) : format("{}/{}", path, to_text(key)), names);
  } else if (const double* number = value.as<double>();
             number != nullptr && std::ranges::find(names, path) != names.end()) {
    value = to_integer(std::round(*number));
  }
}

}  // namespace

Value Program::to_value() const {
  Dict stored{{"command", as_list(command)},
              {"environment", as_list(environment)},
              {"patterns", as_list(patterns)},
              {"directory", directory},
              {"metric", metric}};
  if (!whole_numbers.empty()) set(stored, "whole_numbers", as_list(whole_numbers));
  if (!withheld.empty()) set(stored, "withheld", withheld);
  if (!variables.empty()) set(stored, "variables", variables);
  if (starts_cold) set(stored, "starts_cold", true);
  if (may_use_wandb) set(stored, "may_use_wandb", true);
  return stored;
}

Program Program::from(const Value& stored) {
  const auto string_at = [&](std::string_view name) {
    const Value* found = stored.find(name);
    return found != nullptr ? to_text(*found) : "";
  };
  const auto dict_at = [&](std::string_view name) {
    const Value* found = stored.find(name);
    return found != nullptr && found->as<Dict>() != nullptr ? *found->as<Dict>() : Dict();
  };
  return {strings_at(stored, "command"),
          strings_at(stored, "environment"),
          strings_at(stored, "patterns"),
          string_at("directory"),
          string_at("metric"),
          strings_at(stored, "whole_numbers"),
          dict_at("withheld"),
          dict_at("variables"),
          stored.find("starts_cold") != nullptr,
          stored.find("may_use_wandb") != nullptr};
}

std::vector<std::string> command_for(const Program& program, const Value& config,
                                     const TrialPlaces& places) {
  std::vector<std::string> words;
  for (const std::string& word : program.command) {
    if (const auto expanded = expand_macro(word, config, places)) {
      words.insert(words.end(), expanded->begin(), expanded->end());
    } else {
      words.push_back(fill_in(word, lookup_in(program, config, places)));
    }
  }
  return words;
}

std::vector<std::string> with_fixed_parts(const Program& program, std::vector<std::string> words) {
  const Value no_config = Dict{};
  const TrialPlaces no_places;
  const Lookup lookup = lookup_in(program, no_config, no_places);
  for (std::string& word : words) {
    word = fill_in(word, [&](std::string_view name) {
      return name.starts_with(kVariable) ? lookup(name) : std::nullopt;
    });
  }
  return words;
}

std::string variable_for_parameter(std::string_view name) {
  return "STRETTO_PARAM_" + in_capitals(name);
}

std::vector<std::string> variables_for(const Program& program, const Value& config,
                                       const TrialPlaces& places) {
  std::vector<std::string> variables;
  variables.reserve(program.environment.size());
  for (const std::string& entry : program.environment)
    variables.push_back(fill_in(entry, lookup_in(program, config, places)));
  for (const auto& [name, value] : flatten(config))
    variables.push_back(format("{}={}", variable_for_parameter(name), spelt(*value)));
  for (const auto& [place, member] : kPlaces)
    variables.push_back(format("STRETTO_{}={}", in_capitals(place), places.*member));
  return variables;
}

void check_placeholders(const Program& program, const Value& config) {
  std::vector<std::string> known;
  for (const auto& [name, value] : flatten(config)) known.push_back(name);
  const TrialPlaces places;
  for_each_placeholder(program, [&](std::string_view name, const std::string&) {
    const auto value = lookup_in(program, config, places)(name);
    const bool is_word = !name.empty() && in_capitals(name).find("__") == std::string::npos &&
                         name.find_first_of(" $,") == std::string_view::npos;
    for (const std::string& parameter : known) {
      require(value || !is_word || !looks_misspelt(name, parameter),
              "The command has {{{}}}, which is no parameter. Did you mean {{{}}}?", name,
              parameter);
    }
  });
}

std::vector<std::string> parameters_left_out(const Program& program, const Value& config) {
  std::set<std::string> named;
  for_each_placeholder(program, [&](std::string_view name, const std::string&) {
    named.insert({std::string(name), replaced(std::string(name), ".", "/")});
  });
  const std::string line = join(program.command, " ");
  const auto mentions = [&](const std::string& word) {
    return line.find(word) != std::string::npos;
  };
  if (named.contains("params_file") || mentions("STRETTO_PARAMS_FILE") ||
      std::ranges::find_first_of(program.command, argument_macros()) != program.command.end())
    return {};
  std::vector<std::string> left_out;
  for (const auto& [name, value] : flatten(config)) {
    bool is_named = named.contains(name) || mentions(variable_for_parameter(name));
    for (std::size_t end = 0; (end = name.find('/', end + 1)) != std::string::npos;)
      is_named = is_named || named.contains(name.substr(0, end));
    if (!is_named) left_out.push_back(name);
  }
  return left_out;
}

std::vector<std::pair<std::string, std::string>> variables_named_in(const Program& program) {
  std::vector<std::pair<std::string, std::string>> found;
  for_each_placeholder(program, [&](std::string_view name, const std::string& word) {
    if (name.starts_with(kVariable)) found.emplace_back(name.substr(kVariable.size()), word);
  });
  return found;
}

std::vector<std::string> argument_macros() {
  std::vector<std::string> macros = {"${args_json}", "${args_json_file}"};
  for (const auto& [macro, lead] : kLeads) macros.emplace_back(macro);
  return macros;
}

Value config_for(const Program& program, const Value& config) {
  Value given = config;
  if (!program.whole_numbers.empty()) make_whole(given, "", program.whole_numbers);
  return given;
}

}  // namespace stretto
