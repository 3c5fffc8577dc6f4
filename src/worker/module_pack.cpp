#include "worker/module_pack.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/codec.h"
#include "core/error.h"
#include "os/files.h"
#include "worker/ignore_rules.h"

namespace stretto {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostBytes = std::size_t{500} << 20U;
constexpr std::array<std::string_view, 4> kSkipped = {"__pycache__", ".git", ".venv",
                                                      "node_modules"};

struct PackedFile {
  std::string name;
  std::string contents;
};

struct PackedRoot {
  std::string path;
  std::vector<PackedFile> files;
};

// Folders that cannot be read are passed over, as they are by an import.
void add_files_below(const fs::path& folder, std::optional<std::vector<IgnoreRules>> rules,
                     std::set<fs::path>& files) {
  if (rules) std::ranges::move(IgnoreRules::kept_in(folder), std::back_inserter(*rules));
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; at != end; at.increment(error)) {
    const bool is_folder = !at->is_symlink(error) && at->is_directory(error);
    if (std::ranges::count(kSkipped, at->path().filename().native()) > 0 ||
        (rules && any_ignores(*rules, at->path(), is_folder)))
      continue;
    if (is_folder) {
      add_files_below(at->path(), rules, files);
    } else {
      files.insert(at->path());
    }
  }
}

// All that could be imported from it: a function may import what the driver has not.
std::set<fs::path> files_for(const fs::path& root, const ModuleSources& sources) {
  const auto is_whole = [&](const fs::path& folder) {
    return std::ranges::find(sources.whole, folder.native()) != sources.whole.end();
  };
  const bool root_is_whole = is_whole(root);
  std::set<fs::path> files;
  // Python passes over a folder on its path that it may not read.
  if (!root_is_whole && !may_read(root)) return {};
  for (const std::string& name : list_directory(root)) {
    const fs::path path = root / name;
    // What is ignored goes only if the run plainly needs it.
    const bool imported = sources.imported.contains(path.stem());
    if (!imported && (root_is_whole || (is_whole(path) && path.extension() != ".py"))) continue;
    files.insert(path);
    if (name != "stretto" && (imported || path_exists(path / "__init__.py")))
      add_files_below(path, std::nullopt, files);
  }
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".py"; });
  for (const fs::path folder : sources.whole) {
    if (root == folder || root == folder.parent_path())
      add_files_below(folder, std::vector{IgnoreRules(folder, sources.excludes)}, files);
  }
  return files;
}

bool is_here(const PackedRoot& root) {
  return std::ranges::all_of(root.files, [&](const PackedFile& file) {
    const std::string path = format("{}/{}", root.path, file.name);
    return file_size(path) == file.contents.size() && read_file(path) == file.contents;
  });
}

}  // namespace

std::string pack_modules(const ModuleSources& sources) {
  std::vector<PackedRoot> roots;
  std::size_t size = 0;
  for (const std::string& path : sources.roots) {
    PackedRoot& root = roots.emplace_back(PackedRoot{path});
    for (const fs::path& file : files_for(path, sources)) {
      if (std::error_code error; !fs::is_regular_file(file, error)) continue;
      size += file_size(file.native()).value_or(0);
      require(size <= kMostBytes,
              "The files to send to the nodes pass {} MiB at {}. Leave data out with "
              "runtime_env={{'excludes': [...]}}.",
              kMostBytes >> 20U, file.native());
      root.files.push_back({file.lexically_relative(path)});
    }
  }
  // Only now, so that a refusal comes before anything is read.
  for (PackedRoot& root : roots) {
    for (PackedFile& file : root.files)
      file.contents = MappedFile(format("{}/{}", root.path, file.name)).bytes();
  }
  std::string pack;
  Encoder(pack).put(roots);
  return pack;
}

std::map<std::string, std::string> unpack_modules(std::string_view pack,
                                                  const std::string& scratch) {
  std::map<std::string, std::string> moved;
  std::size_t number = 0;
  for (const PackedRoot& root : decode<std::vector<PackedRoot>>(pack)) {
    const fs::path copy = format("{}/modules/{}", scratch, number++);
    if (!path_exists(copy)) {
      if (is_here(root)) continue;
      for (const PackedFile& file : root.files) {
        make_directories((copy / file.name).parent_path());
        write_file(copy / file.name, file.contents);
      }
    }
    moved[root.path] = copy;
  }
  return moved;
}

}  // namespace stretto
