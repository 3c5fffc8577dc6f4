#include "control/new_run.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "core/error.h"
#include "os/process.h"
#include "os/secret.h"
#include "os/terminal.h"
#include "schedule/mutation.h"
#include "schedule/scheduler.h"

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
  if (scheduler_kind(settings).clones) {
    if (settings.mutations.children.empty()) settings.mutations = searched_part(settings.space);
    settings.space = with_mutated_parameters(settings.space, settings.mutations);
    if (settings.searcher.name == "auto") settings.searcher.name = "random";
  } else {
    require(settings.mutations.children.empty(), "--mutate is for --scheduler pbt or pb2.");
  }
}

std::string new_id_prefix() { return format("{:.5}", make_secret()); }

Settings new_settings() {
  const auto seed = [] { return std::stoull(make_secret().substr(0, 16), nullptr, 16); };
  return {.id_prefix = new_id_prefix(),
          .space = dict_of({}, {}),
          .search_seed = seed(),
          .trial_seed = seed(),
          .searcher = {"auto", Dict{}},
          .request = make_request({{"CPU", 1}}),
          .mutations = dict_of({}, {})};
}

ConsoleOptions standard_console(bool quiet) {
  const bool terminal = !quiet && is_terminal(kStdoutFd) && get_env("TERM") != "dumb";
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
