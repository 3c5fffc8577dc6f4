#include "cli/sweep_command.h"

#include "control/spec_parser.h"
#include "os/process.h"

namespace stretto {
namespace {

// W&B drops a macro that it does not know, and the program then runs without what was meant.
void check_macros(const std::string& word, const Node& file) {
  std::vector<std::string> known = argument_macros();
  for (const std::string& macro : known) {
    if (word == macro) return;
    require(word.find(macro) == std::string::npos,
            "{} must be a word of its own in the command, since it becomes several.", macro);
  }
  if (!word.starts_with("${") || word.find('}') != word.size() - 1 || word.starts_with("${envvar:"))
    return;
  const std::string name = word.substr(2, word.size() - 3);
  const Node* parameters = file.find("parameters");
  require(parameters == nullptr || parameters->find(name) == nullptr,
          R"(There is no macro {}. For that parameter write "{{{}}}".)", word, name);
  known.insert(known.end(), {"${env}", "${interpreter}", "${program}", "${envvar:NAME}"});
  fail_unknown("macro", word, known);
}

std::string expanded(std::string word, const Node& file) {
  if (word.find("${program}") != std::string::npos) {
    const Node* program = file.find("program");
    require(program != nullptr, "The command has ${{program}}, and the file has no 'program'.");
    word = replaced(word, "${program}", program->as_text());
  }
  word = replaced(word, "${interpreter}", find_program("python") ? "python" : "python3");
  check_macros(word, file);
  return word;
}

}  // namespace

void read_command(const Node& file, Program& program) {
  const Node* command = file.find("command");
  std::vector<std::string>& words = program.command;
  if (command != nullptr && command->kind == Node::Kind::scalar)
    command->refuse(
        R"(It must be a list of words, as in [./train, --lr, "{lr}"]: no shell reads it.)");
  if (command == nullptr || command->as_list().empty()) {
    const Node* script = file.find("program");
    if (script == nullptr) return;
    if (script->as_text().ends_with(".sh")) {
      script->refuse(
          R"(Python would run it. For a shell script, add: command: [sh, "${program}", "${args}"])");
    }
    words = {expanded("${interpreter}", file), expanded("${program}", file), "${args}"};
    return;
  }
  for (const Node& word : command->members) {
    // W&B's agent writes a boolean as Python does.
    const std::string written =
        word.scalar.as<bool>() != nullptr && !words.empty() ? to_text(word.scalar) : word.as_text();
    if (written != "${env}") words.push_back(word.blaming([&] { return expanded(written, file); }));
  }
  // W&B starts the command through env, which takes such words for variables.
  while (words.size() > 1 && words[0].find('=') != std::string::npos) {
    program.environment.push_back(words[0]);
    words.erase(words.begin());
  }
}

}  // namespace stretto
