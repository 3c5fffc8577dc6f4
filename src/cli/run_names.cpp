#include "cli/run_names.h"

#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "control/destination.h"
#include "control/mounted_store.h"
#include "core/error.h"
#include "journal/reader.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

std::string whole_path(const std::string& path) {
  std::string whole = std::filesystem::absolute(path).lexically_normal();
  if (whole.size() > 1 && whole.ends_with('/')) whole.pop_back();
  return whole;
}

std::string local_path(const std::string& word) {
  std::string path = without_local_scheme(word, "The folder");
  require(
      path.find("://") == std::string::npos,
      "The command takes a local or mounted folder. Object stores are reached only from Python.");
  if (path.starts_with("~/")) path.replace(0, 1, get_env("HOME").value_or("."));
  return path;
}

// A run that was given no name has its trainable's, the date and a random ending. Only such names
// may be shortened: "sweep1" must never lead to "sweep10".
bool is_short_for(std::string_view word, std::string_view name) {
  constexpr std::string_view kTail = "_0000-00-00_00-00-00_xxxxxx";
  if (name.size() <= kTail.size()) return false;
  const std::size_t start = name.size() - kTail.size();
  const bool is_made_up = std::ranges::equal(name.substr(start), kTail, [](char own, char form) {
    if (form == '0') return std::isdigit(static_cast<unsigned char>(own)) != 0;
    return form == 'x' ? std::isxdigit(static_cast<unsigned char>(own)) != 0 : own == form;
  });
  return is_made_up && ((word.size() >= start && name.starts_with(word)) ||
                        word == name.substr(name.rfind('_') + 1));
}

Words runs_beside(const std::filesystem::path& path, const auto& is_wanted) {
  Words names = try_list_directory(path.parent_path());
  std::erase_if(names, [&](const std::string& name) {
    return !is_wanted(name) || !holds_run(path.parent_path() / name);
  });
  std::ranges::sort(names);
  return names;
}

// `places` are the paths that the word may stand for, the likelier first.
std::optional<std::string> run_among(const Words& places, const std::string& word) {
  for (const std::string& place : places) {
    // A mount may have nothing yet of a run that this machine has a working copy of.
    const std::string folder = run_named_by(place).folder;
    if (holds_run(folder) || holds_run(mounted_copies() + folder)) return place;
  }
  Words found;
  for (const std::filesystem::path place : places) {
    const auto is_meant = [&](const std::string& name) {
      return is_short_for(place.filename().string(), name);
    };
    for (const std::string& name : runs_beside(place, is_meant))
      found.push_back(place.parent_path() / name);
  }
  if (found.size() <= 1) return found.empty() ? std::nullopt : std::optional(found.front());
  constexpr std::ptrdiff_t kMostNamed = 10;
  const Words newest(found.end() - std::min(std::ssize(found), kMostNamed), found.end());
  fail(ErrorKind::invalid,
       "'{}' could be any of {} runs. Give more of the name, or its last six characters:\n{}{}",
       word, found.size(), newest.size() < found.size() ? "  ...\n" : "",
       indent(join(newest, "\n"), "  "));
}

}  // namespace

std::string storage_named(const std::string& word) {
  return whole_path(local_path(word.empty() ? std::string(kDefaultStorage) : word));
}

bool holds_run(const std::string& folder) {
  try {
    return newest_run(folder) > 0;
  } catch (const Error&) {
    std::error_code unreadable;
    return std::filesystem::exists(journal_directory(folder), unreadable);
  }
}

std::string path_named_in(const Words& words, std::size_t most) {
  require(!words.empty() && !words[0].empty(),
          "Give a run's name or folder. `stretto list` shows the runs.");
  require(words.size() <= most, "'{}' is one word too many.", words.back());
  const std::string path = local_path(words[0]);
  const std::string storage = storage_named("");
  Words places = {whole_path(path)};
  const bool is_name = !path.starts_with('/') && !path.starts_with('.');
  if (const std::string stored = whole_path(format("{}/{}", storage, path));
      is_name && stored != places[0])
    places.push_back(stored);
  if (const auto found = run_among(places, words[0])) return *found;
  // Whoever opens one of these says what it holds in place of a run.
  if (!is_name || path.find('/') != std::string::npos) return places[0];
  for (const std::string& place : places) {
    if (path_exists(place + "/.")) return place;
  }
  const auto is_near = [&](const std::string& name) {
    return name.starts_with(path) || looks_misspelt(path, name);
  };
  const auto meant = nearest(path, runs_beside(places.back(), is_near));
  fail(ErrorKind::invalid,
       "There is no run named '{}', here or in {}.{} `stretto list` shows the runs there. For one "
       "elsewhere, give its folder.",
       path, storage, meant ? format(" Did you mean '{}'?", *meant) : "");
}

RunLocation run_named_in(const Words& words, std::size_t most) {
  return locate_run(path_named_in(words, most));
}

std::vector<RunLocation> runs_named_in(const Words& words) {
  std::vector<RunLocation> locations = {run_named_in(words, words.size())};
  for (std::size_t at = 1; at < words.size(); ++at) {
    const RunLocation location = run_named_in({words[at]});
    require(std::ranges::count(locations, location.own_path(), &RunLocation::own_path) == 0,
            "The run {} is named twice.", location.path());
    locations.push_back(location);
  }
  return locations;
}

}  // namespace stretto
