#include "worker/source_copy.h"

#include <algorithm>
#include <boost/hash2/sha2.hpp>
#include <cctype>
#include <deque>
#include <filesystem>

#include "os/files.h"
#include "os/process.h"
#include "worker/ignore_rules.h"

namespace stretto {
namespace {

// Python could not import one that we may not read either.
std::optional<std::string> read_if_allowed(const std::string& file) {
  return may_read(file) && !folder_exists(file) ? read_file(file) : std::nullopt;
}

namespace fs = std::filesystem;

constexpr std::size_t kMostSpareBytes = std::size_t{4} << 20U;
constexpr std::size_t kMostSpareVisits = 1000;
// A folder with this many entries that are no modules holds data, and is read no further.
constexpr std::size_t kMostOtherEntries = 2000;

bool is_name_character(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
}

bool is_package(const fs::path& folder) { return path_exists(folder / "__init__.py"); }

struct Listing {
  std::vector<fs::path> modules;
  std::vector<fs::path> folders;
};

// Folders that cannot be read are passed over, as they are by an import.
Listing list(const fs::path& folder, std::size_t most_others) {
  Listing listing;
  std::size_t others = 0;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; at != end && others < most_others;
       at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.ends_with(".py") && at->is_regular_file(error)) {
      listing.modules.push_back(at->path());
      continue;
    }
    ++others;
    if (name != "__pycache__" && std::ranges::all_of(name, is_name_character) &&
        at->is_directory(error))
      listing.folders.push_back(at->path());
  }
  std::ranges::sort(listing.modules);
  std::ranges::sort(listing.folders);
  return listing;
}

class Copier {
 public:
  void add_root(const fs::path& root) {
    const Listing listing = list(root, SIZE_MAX);
    const std::vector<IgnoreRules> rules = IgnoreRules::kept_in(root);
    for (const fs::path& file : listing.modules) {
      offer(file);
      if (spare_files_.size() < kMostSpareVisits && !any_ignores(rules, file, false))
        spare_files_.push_back(file);
    }
    for (const fs::path& folder : listing.folders) {
      if (folder.filename() == "stretto") continue;
      offer(folder);
      if (spare_folders_.size() < kMostSpareVisits && !any_ignores(rules, folder, true))
        spare_folders_.push_back(folder);
    }
  }

  void want(const fs::path& path) { wanted_.push_back(path); }

  void note_name(const std::string& name) {
    if (!names_.insert(name).second) return;
    for (const fs::path& path : offered_[name]) want(path);
  }

  SourceCopy finish() && {
    for (; !wanted_.empty(); wanted_.pop_front()) {
      std::error_code error;
      const fs::path path = wanted_.front();
      fs::is_directory(path, error) ? take_folder(path) : take_file(path);
    }
    take_spares();
    return std::move(copy_);
  }

 private:
  void offer(const fs::path& path) {
    names_.contains(path.stem()) ? want(path) : offered_[path.stem()].push_back(path);
  }

  // A link may lead back to a folder above it.
  bool enter(const fs::path& folder) {
    std::error_code error;
    const fs::path real = fs::canonical(folder, error);
    const auto [first, last] = entered_.equal_range(real);
    const bool repeats = std::any_of(first, last, [&](const auto& earlier) {
      return (folder / "").native().starts_with((earlier.second / "").native());
    });
    if (!repeats) entered_.emplace(real, folder);
    return !repeats;
  }

  void take_folder(const fs::path& folder) {
    if (!enter(folder)) return;
    const Listing listing = list(folder, is_package(folder) ? SIZE_MAX : kMostOtherEntries);
    for (const fs::path& file : listing.modules) take_file(file);
    for (const fs::path& below : listing.folders) is_package(below) ? want(below) : offer(below);
  }

  void take_file(const fs::path& file) {
    if (copy_.used.contains(file)) return;
    if (auto source = read_if_allowed(file)) note_imports(copy_.used[file] = *std::move(source));
  }

  // Any word on such a line counts, so that import_module("models." + name) is followed too.
  void note_imports(std::string_view source) {
    for (std::size_t at = source.find("import"); at != std::string_view::npos;
         at = source.find("import", at)) {
      const std::size_t start = source.rfind('\n', at) + 1;
      at = source.find('\n', at);
      const std::string_view line = source.substr(start, at - start);
      for (const auto* word = line.begin(); word != line.end();) {
        const auto* end = std::find_if_not(word, line.end(), is_name_character);
        note_name({word, end});
        word = std::find_if(end, line.end(), is_name_character);
      }
    }
  }

  void take_spares() {
    std::size_t bytes = 0;
    for (std::size_t visits = 0; visits < kMostSpareVisits; ++visits) {
      if (!spare_files_.empty()) {
        const fs::path file = std::move(spare_files_.front());
        spare_files_.pop_front();
        if (copy_.used.contains(file) ||
            bytes + file_size(file.native()).value_or(0) > kMostSpareBytes)
          continue;
        if (auto source = read_if_allowed(file))
          bytes += (copy_.spare[file] = *std::move(source)).size();
      } else if (!spare_folders_.empty()) {
        const fs::path folder = std::move(spare_folders_.front());
        spare_folders_.pop_front();
        if (!is_package(folder) || !enter(folder)) continue;
        const Listing listing = list(folder, kMostOtherEntries);
        spare_files_.assign(listing.modules.begin(), listing.modules.end());
        spare_folders_.insert(spare_folders_.end(), listing.folders.begin(), listing.folders.end());
      }
    }
  }

  SourceCopy copy_;
  std::set<std::string> names_;
  // What an import of each name could lead to.
  std::map<std::string, std::vector<fs::path>> offered_;
  std::multimap<fs::path, fs::path> entered_;
  std::deque<fs::path> wanted_;
  std::deque<fs::path> spare_files_;
  std::deque<fs::path> spare_folders_;
};

}  // namespace

SourceCopy copy_sources(const std::vector<std::string>& roots,
                        const std::vector<std::string>& imported,
                        const std::set<std::string>& names) {
  Copier copier;
  for (const std::string& root : roots) copier.add_root(root);
  for (const std::string& path : imported) copier.want(path);
  for (const std::string& name : names) copier.note_name(name);
  return std::move(copier).finish();
}

std::string sha256_of(std::string_view contents) {
  boost::hash2::sha2_256 hash;
  hash.update(contents.data(), contents.size());
  return to_string(hash.result());
}

std::optional<std::string> git_commit(const std::string& folder) {
  if (!find_program("git")) return std::nullopt;
  const Completed git =
      run_program({"git", "-C", folder, "rev-parse", "--verify", "HEAD"}, current_environment());
  if (git.status != 0) return std::nullopt;
  // Any warning comes before it.
  const std::string lines = git.output.substr(0, git.output.find_last_not_of('\n') + 1);
  return lines.substr(lines.rfind('\n') + 1);
}

}  // namespace stretto
