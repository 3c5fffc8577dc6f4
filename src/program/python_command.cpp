#include "program/python_command.h"

#include <filesystem>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

bool names_python(const std::string& word) {
  const std::string name = std::filesystem::path(word).filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.", 6) == std::string::npos;
}

bool names_env(const std::string& word) { return word == "env" || word.ends_with("/env"); }

// The words that the kernel puts before a script.
std::vector<std::string> shebang_of(const std::string& path) {
  if (!may_read(path)) return {};
  const MappedFile file(path);
  const std::string_view start = file.bytes().substr(0, 256);
  if (!start.starts_with("#!")) return {};
  const std::string_view line = trimmed(start.substr(2, start.find('\n') - 2));
  const std::size_t space = line.find_first_of(" \t");
  std::vector<std::string> words = {std::string(line.substr(0, space))};
  if (space != std::string_view::npos) words.emplace_back(trimmed(line.substr(space)));
  return words;
}

std::optional<PythonCommand> split_at_target(const std::vector<std::string>& words) {
  auto next = words.begin() + (words.size() > 1 && names_env(words[0]) ? 1 : 0);
  if (next == words.end() || !names_python(*next)) return std::nullopt;
  PythonCommand python{{words.begin(), ++next}};
  for (; next != words.end() && next->starts_with('-'); ++next) {
    const std::size_t other = next->find_first_not_of("bBEIOPqsSu", 1);
    const char option = other == std::string::npos ? '\0' : (*next)[other];
    const bool has_value = other != std::string::npos && other + 1 < next->size();
    if (option == 'm' || option == 'c') {
      if (other > 1) python.interpreter.push_back(next->substr(0, other));
      if (!has_value && next + 1 == words.end()) return python;
      python.target = {std::string{'-', option}};
      if (has_value) python.target.push_back(next->substr(other + 1));
      ++next;
      break;
    }
    // Any other option, such as -i, changes how the target is run.
    if (next->size() == 1 || (option != '\0' && option != 'W' && option != 'X')) return python;
    python.interpreter.push_back(*next);
    if (option != '\0' && !has_value && next + 1 != words.end())
      python.interpreter.push_back(*++next);
  }
  python.target.insert(python.target.end(), next, words.end());
  return python;
}

}  // namespace

std::optional<PythonCommand> python_command_in(const std::vector<std::string>& command) {
  if (auto python = split_at_target(command)) return python;
  const auto path = command.empty() ? std::nullopt : find_program(command[0]);
  std::vector<std::string> words = path ? shebang_of(*path) : std::vector<std::string>();
  if (!path || words.empty()) return std::nullopt;
  words.push_back(*path);
  words.insert(words.end(), command.begin() + 1, command.end());
  return split_at_target(words);
}

}  // namespace stretto
