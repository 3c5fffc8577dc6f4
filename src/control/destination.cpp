#include "control/destination.h"

#include <filesystem>
#include <map>
#include <mutex>

#include "control/mounted_store.h"
#include "core/error.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/secret.h"
#include "worker/source_copy.h"

namespace stretto {
namespace {

constexpr std::string_view kNotesFolder = ".stretto-jobs";

// A script may start several runs under one name. Each has a note of its own, counted from 1.
std::uint32_t count_start(const std::string& root, const std::string& identity) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, std::uint32_t> starts;
  const std::scoped_lock lock(mutex);
  return ++starts[{root, identity}];
}

// It ends at random, since runs start in the same second, on several machines.
std::string default_run_name(const std::string& trainable) {
  return format("{}_{}_{:.6}", cut(trainable, 100), date_text(unix_now()), make_secret());
}

}  // namespace

std::string without_local_scheme(const std::string& path, std::string_view what) {
  const std::size_t colon = path.find(":/");
  if (colon == std::string::npos || colon == 0 ||
      path.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != colon)
    return path;
  const std::string scheme = path.substr(0, colon);
  const std::string rest =
      path.substr(std::min(path.find_first_not_of('/', colon + 1), path.size()));
  const bool is_uri = path.compare(colon, 3, "://") == 0;
  if (scheme == "file") return is_uri ? path.substr(colon + 3) : "/" + rest;
  if (scheme == "dbfs") {
    const bool is_volume = rest.starts_with("Volumes/");
    const std::string mount = is_volume ? "/Volumes" : "/dbfs";
    require(path_exists(mount), "{} is on Databricks, but this machine has no {}.", what, mount);
    return is_volume ? "/" + rest : format("{}/{}", mount, rest);
  }
  require(
      is_uri,
      "{0} begins with {1}:/, which is no URI. Write {1}://, as a string, since a Path drops one "
      "of the slashes. For a folder of that name, write ./{1}:/.",
      what, scheme);
  return path;
}

RunStorage local_storage(std::string path) {
  path = without_local_scheme(path, "The storage");
  require(
      path.find("://") == std::string::npos,
      "The storage must be a local or mounted folder: object stores are reached only from Python.");
  if (path.empty()) path = kDefaultStorage;
  if (path.starts_with("~/")) path.replace(0, 1, get_env("HOME").value_or("."));
  const std::string root = place_to_write(std::filesystem::absolute(path).lexically_normal());
  return {root, mounted_store(root).store, fetch_from_mount};
}

Destination::Destination(RunStorage storage, const std::string& name, const std::string& trainable,
                         const std::optional<BatchJob>& job, const std::string& command)
    : storage_(std::move(storage)) {
  if (job) {
    const std::string identity = (name.empty() ? trainable : name) + command;
    note_ = format("{}/{}-{:.12}-{}", kNotesFolder, job->key, sha256_of(identity),
                   count_start(storage_.root, identity));
    was_begun_ = job->was_requeued && follow_note();
    if (was_begun_) return;
  }
  folder_ = path_of(name.empty() ? default_run_name(trainable) : name);
  if (storage_.fetch) storage_.fetch(folder_);
}

std::string Destination::path_of(const std::string& name) const {
  std::string path = (std::filesystem::path(storage_.root) / name).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

bool Destination::follow_note() {
  const auto note = parse_json(storage_.store ? storage_.store->read(note_)
                                              : read_file(path_of(note_)).value_or(""));
  const List* fields = note ? note->as<List>() : nullptr;
  if (fields == nullptr || fields->size() != 2) return false;
  folder_ = path_of(to_text(fields->front()));
  if (storage_.fetch) storage_.fetch(folder_);
  return fields->back().number() == newest_run(folder_);
}

void Destination::write_note(const RunLocation& run) const {
  if (note_.empty()) return;
  const std::string name = std::filesystem::path(run.folder).lexically_relative(storage_.root);
  std::string note;
  append_json(note, List{name, std::int64_t{run.run}});
  if (storage_.store) return storage_.store->write(note_, note);
  make_directories(path_of(std::string(kNotesFolder)));
  replace_file(path_of(note_), note);
}

}  // namespace stretto
