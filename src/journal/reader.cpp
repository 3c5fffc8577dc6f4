#include "journal/reader.h"

#include <algorithm>

#include "core/error.h"
#include "os/files.h"

namespace stretto {
namespace {

MappedFile open_segment(const std::string& path) {
  if (!path_exists(path)) {
    fail(ErrorKind::corrupt,
         "The journal segment {} is missing, although later ones exist. Restore it from a backup. "
         "Nothing was changed.",
         path);
  }
  return MappedFile(path);
}

}  // namespace

JournalEnd read_journal(const RunLocation& location, const EntryVisitor& visit, JournalEnd from) {
  const std::uint32_t count = location.segment_count();
  JournalEnd end{from.segments - std::min(from.segments, 1U)};
  bool wanted = true;
  while (wanted && end.segments < count) {
    const std::string path = location.segment_path(++end.segments);
    const MappedFile file = open_segment(path);
    std::string_view bytes = file.bytes();
    // The next segment says how much of this one it built on; the rest was torn then.
    std::uint64_t sealed_length = 0;
    if (end.segments < count) {
      const std::string next = location.segment_path(end.segments + 1);
      sealed_length = read_segment(open_segment(next).bytes(), next, [](Entry&&, std::string_view) {
                        return false;
                      }).previous_length;
    }
    if (sealed_length > 0) bytes = bytes.substr(0, sealed_length);
    const auto visit_while_wanted = [&](Entry&& entry, std::string_view payload) {
      return wanted = visit(std::move(entry), payload);
    };
    const std::uint64_t start = end.segments == from.segments ? from.intact_length : 0;
    end.intact_length = read_segment(bytes, path, visit_while_wanted, start).intact_length;
    end.torn_bytes = bytes.size() - std::min(end.intact_length, bytes.size());
    if (wanted && end.intact_length < sealed_length) {
      fail_damaged(path, end.intact_length, "records that a later segment builds on are gone");
    }
  }
  return end;
}

Settings read_settings(const RunLocation& location) {
  std::optional<Settings> settings;
  const auto follow = [&](Entry&& entry, std::string_view) {
    const Entry next = std::move(entry);
    if (const auto* started = std::get_if<RunStarted>(&next.fact)) settings = started->settings;
    if (auto changed = settings ? settings_after(next.fact, *settings) : std::nullopt)
      settings = std::move(changed);
    return settings.has_value();
  };
  // The newest segment that opens with settings is the first that matters.
  for (std::uint32_t segment = location.segment_count(); segment > 0; --segment) {
    read_journal(location, follow, {segment});
    if (settings) return *std::move(settings);
  }
  fail(ErrorKind::corrupt,
       "The journal {} ends before the run's settings. Restore it from a backup, or start a new "
       "run. Nothing was changed.",
       location.segment_path(1));
}

RunLocation locate_run(const std::string& path) {
  RunLocation named = run_named_by(path);
  const std::string& folder = named.folder;
  const std::uint32_t newest = newest_run(folder);
  if (named.run == 0) named.run = newest;
  if (newest > 0) {
    require(named.segment_count() > 0, "{} has no run number {}; its newest is {}.", folder,
            named.run, newest);
    return named;
  }
  require(path_exists(folder), "There is no run at {}: the folder does not exist.", folder);
  std::vector<std::string> inside;
  for (const std::string& name : list_directory(folder)) {
    require(name != "tuner.pkl" && !name.starts_with("experiment_state-"),
            "{} was written by Ray, whose state files Stretto cannot read. Start a new run.",
            folder);
    if (path_exists(journal_directory(format("{}/{}", folder, name)))) inside.push_back(name);
  }
  require(inside.empty(), "{} is not a run, but holds some: {}. Add one's name to the path.",
          folder, join_some(inside, 5));
  fail(ErrorKind::invalid,
       "There is no run at {}: it has no journal in .stretto. The path is "
       "<storage_path>/<name>, and a copy must include the hidden folder.",
       folder);
}

}  // namespace stretto
