#include "control/new_run.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "core/error.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/secret.h"
#include "schedule/mutation.h"

namespace stretto {
namespace {

void write_to(std::FILE* stream, std::string_view bytes) {
  std::fwrite(bytes.data(), 1, bytes.size(), stream);
  std::fflush(stream);
}

Space searched_part(const Space& space) {
  Space part = dict_of({}, {});
  for (std::size_t at = 0; at < space.keys.size(); ++at) {
    const Space& member = space.children[at];
    if (member.kind == SpaceKind::constant) continue;
    Space domain = member.kind == SpaceKind::dict ? searched_part(member) : member;
    if (domain.kind == SpaceKind::grid) domain.kind = SpaceKind::choice;
    set_member(part, to_text(space.keys[at]), std::move(domain));
  }
  return part;
}

}  // namespace

void default_mutations(Settings& settings) {
  if (settings.scheduler.name == "pbt") {
    if (settings.mutations.children.empty()) settings.mutations = searched_part(settings.space);
    settings.space = with_mutated_parameters(settings.space, settings.mutations);
    if (settings.searcher.name == "auto") settings.searcher.name = "variants";
  } else {
    require(settings.mutations.children.empty(), "--mutate is for --scheduler pbt.");
  }
}

Settings new_settings() {
  constexpr std::size_t kPrefixDigits = 5;
  const auto seed = [] { return std::stoull(make_secret().substr(0, 16), nullptr, 16); };
  return {.id_prefix = make_secret().substr(0, kPrefixDigits),
          .space = dict_of({}, {}),
          .search_seed = seed(),
          .trial_seed = seed(),
          .scheduler = {"fifo"},
          .request = make_request({{"CPU", 1}}),
          .mutations = dict_of({}, {})};
}

std::string folder_for_run(std::string storage, const std::string& name,
                           const std::string& trainable) {
  require(
      storage.find("://") == std::string::npos,
      "The storage must be a local or mounted folder: object stores are reached only from Python.");
  if (storage.empty()) storage = "~/ray_results";
  if (storage.starts_with("~/")) storage.replace(0, 1, get_env("HOME").value_or("."));
  const std::filesystem::path root = std::filesystem::absolute(storage);
  return (root / (name.empty() ? default_run_name(trainable) : name)).lexically_normal();
}

std::string default_run_name(const std::string& trainable) {
  return format("{}_{}_{:.6}", cut(trainable, 100), date_text(unix_now()), make_secret());
}

ConsoleOptions standard_console(bool quiet) {
  const bool terminal = !quiet && isatty(STDOUT_FILENO) != 0 && get_env("TERM") != "dumb";
  ConsoleOptions options{.style = terminal ? ConsoleStyle::terminal : ConsoleStyle::plain,
                         .colour = terminal && !get_env("NO_COLOR"),
                         .echo = !quiet};
  if (quiet) options.style = ConsoleStyle::quiet;
  // The cursor rests at the frame's top. With wrapping off, the frame has a row for each line.
  const auto drawn = std::make_shared<bool>(false);
  options.show = [drawn](const std::string& frame) {
    if (!std::exchange(*drawn, !frame.empty()) && frame.empty()) return;
    const std::string back =
        frame.empty() ? "" : format("\x1b[{}A", std::ranges::count(frame, '\n'));
    write_to(stdout,
             format("\r\x1b[?7l{}\x1b[?7h\x1b[J{}", replaced(frame, "\n", "\x1b[K\n"), back));
  };
  options.print = [show = options.show](Stream stream, const std::string& lines) {
    show("");
    write_to(stream == Stream::err ? stderr : stdout, lines);
  };
  return options;
}

}  // namespace stretto
