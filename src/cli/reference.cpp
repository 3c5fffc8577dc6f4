// stretto reference.
#include "cli/commands.h"
#include "cli/setting_options.h"
#include "core/json.h"
#include "schedule/scheduler.h"
#include "search/searcher.h"

namespace stretto {
namespace {

constexpr std::string_view kAboutSearchers =
    "A searcher chooses each trial's config, which is its values of the parameters.";
constexpr std::string_view kAboutSchedulers =
    "A scheduler stops or pauses the trials that are doing badly. Its times are in the unit of\n"
    "`time_attr`: reports for `training_iteration`, and seconds for `time_total_s`. A *rung* is a\n"
    "time at which it compares trials, such as after 1, 3 and 9 epochs.";

std::string code(std::string_view words) { return words.empty() ? "" : format("`{}`", words); }

std::string settings_table() {
  std::string table =
      "| Python | Command | Default | A restore can | Meaning |\n| --- | --- | --- | --- | --- |\n";
  for (const Setting& setting : kSettings) {
    constexpr std::array kChanges = {"", "change it", "raise it"};
    append(table, "| `{}({}=)` | `--{}` | {} | {} | {}{} |\n", setting.home, setting.id,
           setting.flag, code(default_text(setting)),
           kChanges.at(static_cast<std::size_t>(setting.change)), setting.help,
           setting.may_be_unlimited ? "; -1 for no limit" : "");
  }
  return table;
}

std::string options_table(const std::vector<AlgorithmOption>& options) {
  if (options.empty()) return "";
  std::string table = "\n| Option | Default | Meaning |\n| --- | --- | --- |\n";
  for (const AlgorithmOption& option : options) {
    append(table, "| `{}` | {} | {} |\n", option.name,
           code(option.fallback.is_none() ? "" : brief_text(option.fallback)), option.help);
  }
  return table;
}

template <typename Kind>
std::string algorithms(std::string_view heading, std::string_view introduction) {
  std::string section = format("\n## {}\n\n{}\n\nEvery {} takes these options.\n{}", heading,
                               introduction, Kind::kNoun, options_table(Kind::common_options()));
  for (const Kind& kind : Registered<Kind>::all()) {
    const Algorithm& about = kind.about;
    if (about.help.empty()) continue;
    std::vector<std::string> aliases(about.aliases.size());
    std::ranges::transform(about.aliases, aliases.begin(), code);
    append(section, "\n### `{}`\n\n{}.{}\n{}", about.name, about.help,
           aliases.empty() ? "" : format(" It is also called {}.", join(aliases, " or ")),
           options_table(about.options));
  }
  return section;
}

}  // namespace

int reference_command(const Words& words) {
  parse_arguments({"reference",
                   "Prints every setting, searcher and scheduler with its options, as Markdown.",
                   {},
                   "stretto reference | less"},
                  words);
  print(format(
      "# Reference\n\n`stretto reference` prints this page.\n\n## Settings\n\n"
      "A sweep file takes each of the command's names as a key, with underscores for hyphens, and\n"
      "`Run::settings` in C++ takes Python's. The command takes a time as `90s`, `15m`, `2h` or\n"
      "`1:30:00`. Everywhere, a searcher or a scheduler can be written as "
      "`asha(max_t=30)`.\n\n{}{}{}",
      settings_table(), algorithms<SearcherKind>("Searchers", kAboutSearchers),
      algorithms<SchedulerKind>("Schedulers", kAboutSchedulers)));
  return kSuccess;
}

}  // namespace stretto
