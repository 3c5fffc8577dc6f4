#include "control/mounted_store.h"

#include <filesystem>

#include "control/working_copy.h"
#include "core/error.h"
#include "journal/layout.h"
#include "os/file_parts.h"
#include "os/files.h"
#include "os/lease.h"
#include "os/process.h"
#include "os/secret.h"

namespace stretto {
namespace {

constexpr std::uint64_t kCopyChunkBytes = std::uint64_t{8} << 20U;

std::string parent_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

struct Abilities {
  bool renames_files = true;
  bool holds_runs = true;
};

// Only a mount in user space is tried, so that other folders are not written to without need.
Abilities abilities_at(std::string folder) {
  while (folder.size() > 1 && !path_exists(folder)) folder = parent_of(folder);
  if (!is_on_fuse(folder)) return {};
  const auto works = [](const auto& operation) {
    try {
      operation();
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  const std::string probe = format("{}/.stretto-probe-{:.12}", folder, make_secret());
  Abilities found;
  // Where nothing can be written, the run's own error says so.
  if (works([&] { make_directories(probe + "/a"), write_file(probe + "/a/a", "a"); })) {
    const bool appends = works([&] { append_file(probe + "/a/a", "b"); });
    found.renames_files = works([&] { rename_path(probe + "/a/a", probe + "/a/b"); });
    found.holds_runs =
        appends && found.renames_files && works([&] { rename_path(probe + "/a", probe + "/b"); });
  }
  remove_tree(probe);
  return found;
}

void copy_start(const std::string& from, std::uint64_t size, const std::string& to) {
  const Fd source = open_to_read(from);
  Fd target = open_to_replace(to);
  for (std::uint64_t start = 0; start < size; start += kCopyChunkBytes)
    write_all(target.get(),
              read_at(source.get(), start, std::min(kCopyChunkBytes, size - start), from), to);
  close_written(std::move(target), to);
}

class MountedStore final : public Store {
 public:
  MountedStore(std::string mounted, std::string copy)
      : mounted_(std::move(mounted)),
        copy_(std::move(copy)),
        renames_(abilities_at(mounted_).renames_files) {}

  std::map<std::string, std::uint64_t> list() override { return files_below(mounted_); }

  void upload(const std::string& name, std::uint64_t size) override {
    publish(name, [&](const std::string& path) { copy_start(here(name), size, path); });
  }

  void download(const std::string& name) override {
    if (!path_exists(there(name))) return;
    const std::string draft = here(name) + ".new";
    remove_tree(draft);
    make_directories(parent_of(draft));
    copy_tree(there(name), draft);
    rename_path(draft, here(name));
  }

  std::string read(const std::string& name) override { return read_file(there(name)).value_or(""); }

  void write(const std::string& name, const std::string& contents) override {
    publish(name, [&](const std::string& path) { write_file(path, contents); });
  }

  void remove(const std::string& name) override { remove_wholly(there(name)); }

 private:
  std::string here(const std::string& name) const { return format("{}/{}", copy_, name); }
  std::string there(const std::string& name) const { return format("{}/{}", mounted_, name); }

  static std::map<std::string, std::uint64_t> files_below(const std::string& folder) {
    std::map<std::string, std::uint64_t> sizes;
    for (const std::string& name : list_directory(folder)) {
      const std::string path = format("{}/{}", folder, name);
      const auto status = file_status(path, Links::keep);
      if (status && status->is_regular) sizes[name] = status->size;
      if (!status || !status->is_directory) continue;
      for (const auto& [inside, size] : files_below(path))
        sizes[format("{}/{}", name, inside)] = size;
    }
    return sizes;
  }

  // A mount that cannot rename a file shows it only once it has been closed.
  void publish(const std::string& name, const auto& write_to) const {
    const std::string target = there(name);
    make_directories(parent_of(target));
    if (!renames_) return write_to(target);
    write_to(target + ".new");
    rename_path(target + ".new", target);
  }

  std::string mounted_;
  std::string copy_;
  bool renames_;
};

}  // namespace

std::string mounted_copies() { return cache_directory() + "/mounts"; }

std::string place_to_write(const std::string& path) {
  if (kept_place_of(path) != path || abilities_at(path).holds_runs) return path;
  return mounted_copies() + path;
}

std::string kept_place_of(const std::string& path) {
  const std::string root = mounted_copies();
  return path.starts_with(root + "/") ? path.substr(root.size()) : path;
}

StoreOptions mounted_store(const std::string& copy) {
  const std::string mounted = kept_place_of(copy);
  if (mounted == copy) return {};
  return {.store = std::make_shared<MountedStore>(mounted, copy),
          .address = mounted,
          .is_mounted = true};
}

void fetch_from_mount(const std::string& copy) {
  const auto store = mounted_store(copy).store;
  if (!store || Lease::is_held(lock_file(copy))) return;
  const auto read_start = [&](const std::string& name, std::uint64_t size) {
    const std::string path = format("{}/{}", kept_place_of(copy), name);
    return read_at(open_to_read(path).get(), 0, size, path);
  };
  for (const std::string& name : reconcile(copy, store->list(), read_start)) store->download(name);
}

}  // namespace stretto
