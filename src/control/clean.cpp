#include "control/clean.h"

#include <algorithm>
#include <filesystem>

#include "control/mounted_store.h"
#include "control/working_copy.h"
#include "core/error.h"
#include "journal/writer.h"
#include "os/files.h"

namespace stretto {
namespace {

void require_unchanged(bool is_unchanged, const RunView& view) {
  if (is_unchanged) return;
  fail(ErrorKind::in_use, "{} has changed meanwhile, so nothing was deleted. Clean it again.",
       view.location().path());
}

JournalEnd end_if_unchanged(const RunView& view) {
  std::uint64_t entries = 0;
  const JournalEnd end =
      read_journal(view.location(), [&](Entry&&, std::string_view) { return ++entries > 0; });
  require_unchanged(entries == view.state().entry_count(), view);
  return end;
}

void record_in_folder(const RunView& view, const std::vector<Entry>& entries) {
  const RunLocation& location = view.location();
  const Lease lease(lock_file(location.folder), location.folder);
  JournalWriter journal(location, end_if_unchanged(view));
  for (const Entry& entry : entries) journal.append(entry);
  journal.finish();
}

// Such a mount takes a file only whole, and its drivers hold the store's lease.
void record_on_mount(const RunView& view, const std::vector<Entry>& entries,
                     const std::shared_ptr<Store>& store) {
  const RunLocation& location = view.location();
  const Lease lease(lease_in(store), location.folder);
  const JournalEnd end = end_if_unchanged(view);
  std::string segment;
  append_segment_header(segment, end.intact_length);
  for (const Entry& entry : entries) append_entry(segment, entry);
  store->write(location.segment_path(end.segments + 1).substr(location.folder.size() + 1), segment);
}

}  // namespace

void require_cleanable(const RunLocation& location) {
  const std::string& folder = location.folder;
  if (const auto driver = driver_of(folder)) {
    fail(ErrorKind::in_use,
         "{} is in use by {}, whose trials may need any checkpoint. Wait for its end, or stop it.",
         folder, driver->name);
  }
  require(!std::filesystem::weakly_canonical(folder).string().starts_with(
              std::filesystem::weakly_canonical(cache_directory()).string() + "/"),
          "{} is only the working copy of a run that is kept in a store.", folder);
  require(!is_ahead(mounted_copies() + folder),
          "This machine has results of {} that were never copied there, and that may need its "
          "checkpoints. Resume or restore the run first.",
          folder);
}

void free_checkpoints(const RunView& view, const CleanPlan& plan) {
  require_cleanable(view.location());
  require_unchanged(trials_called_on(view.location()) == plan.called_on, view);
  std::vector<Entry> entries;
  for (const CleanPlan::Removal& removal : plan.removals) {
    // With the time of the last entry, the run's elapsed time stays what it was.
    if (!removal.is_recorded) entries.push_back({view.state().latest_time(), removal.checkpoint});
  }
  if (!entries.empty()) {
    const auto store = mounted_store(place_to_write(view.location().folder)).store;
    store ? record_on_mount(view, entries, store) : record_in_folder(view, entries);
  }
  // No driver uses the number of a removed checkpoint again, so this needs no lease.
  std::vector<std::string> troubles;
  for (const CleanPlan::Removal& removal : plan.removals) {
    try {
      remove_wholly(removal.path);
    } catch (const Error& error) {
      troubles.emplace_back(error.what());
    }
  }
  if (troubles.empty()) return;
  fail(ErrorKind::storage, "{} Of {}, {} could not be deleted. The next clean tries again.",
       troubles.front(), count_of(static_cast<double>(plan.removals.size()), "checkpoint"),
       troubles.size());
}

}  // namespace stretto
