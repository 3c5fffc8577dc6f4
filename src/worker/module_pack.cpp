#include "worker/module_pack.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/codec.h"
#include "core/error.h"
#include "os/files.h"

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

bool is_excluded(const fs::path& below, const std::vector<std::string>& excludes) {
  const fs::path name = below.filename();
  return std::ranges::count(kSkipped, name.native()) > 0 ||
         std::ranges::any_of(excludes, [&](std::string pattern) {
           pattern.erase(0, pattern.find_first_not_of('/'));
           pattern.erase(pattern.find_last_not_of('/') + 1);
           return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
                  ::fnmatch(pattern.c_str(), below.c_str(), 0) == 0;
         });
}

// Folders that cannot be read are passed over, as they are by an import.
std::vector<fs::path> files_below(const fs::path& folder,
                                  const std::vector<std::string>& excludes) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           at(folder, fs::directory_options::skip_permission_denied, error),
       end;
       at != end; at.increment(error)) {
    if (is_excluded(at->path().lexically_relative(folder), excludes)) {
      at.disable_recursion_pending();
    } else {
      files.push_back(at->path());
    }
  }
  return files;
}

// All that could be imported from it: a function may import what the driver has not.
std::set<fs::path> files_for(const fs::path& root, const ModuleSources& sources) {
  std::set<fs::path> files;
  for (const std::string& name : list_directory(root)) {
    files.insert(root / name);
    if (name != "stretto" &&
        (sources.imported.contains(name) || path_exists(root / name / "__init__.py"))) {
      for (fs::path& file : files_below(root / name, {})) files.insert(std::move(file));
    }
  }
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".py"; });
  for (const fs::path folder : sources.whole) {
    if (root != folder && root != folder.parent_path()) continue;
    for (fs::path& file : files_below(folder, sources.excludes)) files.insert(std::move(file));
  }
  return files;
}

bool is_here(const PackedRoot& root) {
  return std::ranges::all_of(root.files, [&](const PackedFile& file) {
    const std::string path = text("{}/{}", root.path, file.name);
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
      file.contents = MappedFile(text("{}/{}", root.path, file.name)).bytes();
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
    const fs::path copy = text("{}/modules/{}", scratch, number++);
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
