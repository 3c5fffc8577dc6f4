#include "program/program.h"

#include <algorithm>
#include <array>
#include <functional>

#include "core/error.h"
#include "core/json.h"

namespace stretto {
namespace {

constexpr std::array<std::pair<std::string_view, std::string TrialPlaces::*>, 5> kPlaces = {
    {{"trial_id", &TrialPlaces::trial_id},
     {"trial_dir", &TrialPlaces::trial_dir},
     {"params_file", &TrialPlaces::params_file},
     {"checkpoint_dir", &TrialPlaces::checkpoint_dir},
     {"resume_dir", &TrialPlaces::resume_dir}}};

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

// What a value brings in is not looked at again. ${name} is a shell's, and is left alone.
std::string fill_in(std::string_view word, const Lookup& lookup) {
  std::string filled;
  for (std::size_t open = 0; (open = word.find('{')) != std::string_view::npos;) {
    const std::size_t close = word.find('}', open);
    const bool ours = close != std::string_view::npos && !word.substr(0, open).ends_with('$');
    const auto value = ours ? lookup(word.substr(open + 1, close - open - 1)) : std::nullopt;
    filled.append(word.substr(0, open)).append(value.value_or("{"));
    word.remove_prefix(1 + (value ? close : open));
  }
  return filled.append(word);
}

Lookup lookup_in(const Value& config, const TrialPlaces& places) {
  return [&](std::string_view name) -> std::optional<std::string> {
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
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kLeads = {
      {{"${args}", "--"},
       {"${args_no_boolean_flags}", "--"},
       {"${args_no_equals}", "--"},
       {"${args_no_hyphens}", ""},
       {"${args_append_hydra}", "+"},
       {"${args_override_hydra}", "++"}}};
  const auto* macro =
      std::ranges::find(kLeads, word, &std::pair<std::string_view, std::string_view>::first);
  if (macro == kLeads.end()) return std::nullopt;
  std::vector<std::string> words;
  for (const auto& [key, value] : *config.as<Dict>()) {
    const std::string name = text("{}{}", macro->second, to_text(key));
    if (const bool* flag = value.as<bool>();
        flag != nullptr && word == "${args_no_boolean_flags}") {
      if (*flag) words.push_back(name);
    } else if (word == "${args_no_equals}") {
      words.insert(words.end(), {name, to_text(value)});
    } else {
      words.push_back(text("{}={}", name, to_text(value)));
    }
  }
  return words;
}

}  // namespace

Value Program::to_value() const {
  return Dict{{"command", as_list(command)},
              {"environment", as_list(environment)},
              {"patterns", as_list(patterns)},
              {"directory", directory},
              {"metric", metric}};
}

Program Program::from(const Value& stored) {
  const auto string_at = [&](std::string_view name) {
    const Value* found = stored.find(name);
    return found != nullptr ? to_text(*found) : "";
  };
  return {strings_at(stored, "command"), strings_at(stored, "environment"),
          strings_at(stored, "patterns"), string_at("directory"), string_at("metric")};
}

std::vector<std::string> command_for(const Program& program, const Value& config,
                                     const TrialPlaces& places) {
  std::vector<std::string> words;
  for (const std::string& word : program.command) {
    if (const auto expanded = expand_macro(word, config, places)) {
      words.insert(words.end(), expanded->begin(), expanded->end());
    } else {
      words.push_back(fill_in(word, lookup_in(config, places)));
    }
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
    variables.push_back(fill_in(entry, lookup_in(config, places)));
  for (const auto& [name, value] : flatten(config))
    variables.push_back(text("{}={}", variable_for_parameter(name), spelt(*value)));
  for (const auto& [place, member] : kPlaces)
    variables.push_back(text("STRETTO_{}={}", in_capitals(place), places.*member));
  return variables;
}

void check_placeholders(const Program& program, const Value& config) {
  std::vector<std::string> known;
  for (const auto& [name, value] : flatten(config)) known.push_back(name);
  const TrialPlaces places;
  const Lookup strict = [&](std::string_view name) {
    auto value = lookup_in(config, places)(name);
    const bool is_word = !name.empty() && in_capitals(name).find("__") == std::string::npos &&
                         name.find_first_of(" $,") == std::string_view::npos;
    for (const std::string& parameter : known) {
      require(value || !is_word || !looks_misspelt(name, parameter),
              "The command has {{{}}}, which is no parameter. Did you mean {{{}}}?", name,
              parameter);
    }
    return value;
  };
  for (const auto* words : {&program.command, &program.environment}) {
    for (const std::string& word : *words) fill_in(word, strict);
  }
}

}  // namespace stretto
