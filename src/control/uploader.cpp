#include "control/uploader.h"

#include "core/error.h"
#include "core/overloaded.h"
#include "os/files.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

// "./x" and "x" are one name: a trainer's trial has the folder ".".
std::string joined(const std::string& folder, const std::string& name) {
  return folder == "." ? name : format("{}/{}", folder, name);
}

std::string relative(const std::string& path) { return path.substr(path.find('/') + 1); }

// Each renewal is two requests, and a driver that has died is waited for six times as long.
constexpr double kRenewalSeconds = 3;
// A larger file of an unfinished trial is sent again only once it has grown by a quarter, so all
// its versions together are at most five times its size.
constexpr std::uint64_t kAlwaysSentBytes = std::uint64_t{64} << 10U;

bool has_grown_a_little(std::uint64_t stored, std::uint64_t size) {
  return stored > kAlwaysSentBytes && size > stored && size < stored + (stored / 4);
}

}  // namespace

Lease::Record lease_in(const std::shared_ptr<Store>& store) {
  const std::string name = relative(store_lease_file("."));
  return {[store, name] { return store->read(name); },
          [store, name](const std::string& record) { store->write(name, record); },
          kRenewalSeconds};
}

void drop_checkpoints(const RunState& run, const std::string& folder) {
  for (const Trial& trial : run.trials()) {
    for (const KeptCheckpoint& kept : trial.checkpoints)
      remove_tree(format("{}/{}", trial.path_in(folder), checkpoint_name(kept.index)));
  }
}

Uploader::Uploader(std::shared_ptr<Store> store, RunLocation location, const RunState& run,
                   double period_s, const std::string& address, bool frees_space)
    : store_(std::move(store)),
      location_(std::move(location)),
      run_(run),
      period_s_(period_s),
      frees_space_(frees_space),
      lease_(lease_in(store_), address) {
  for (const auto& [name, size] : store_->list()) stored_[name] = {size};
  if (stored_.contains(segment_name(location_.segment_count() + 1))) {
    fail(ErrorKind::in_use, "Another driver has written to {} meanwhile. Start this one again.",
         address);
  }
  // An earlier driver may have died with any of it not uploaded.
  for (const Trial& trial : run.trials()) {
    changed_trials_.insert(trial.id);
    for (const KeptCheckpoint& kept : trial.checkpoints)
      observed_.earlier_checkpoints.insert(name_in(trial.id, checkpoint_name(kept.index)));
  }
}

std::string Uploader::path_of(const std::string& name) const {
  return format("{}/{}", location_.folder, name);
}

std::string Uploader::name_in(TrialId trial, const std::string& inside) const {
  return joined(run_.trial(trial).directory, inside);
}

std::string Uploader::segment_name(std::uint32_t segment) const {
  return relative(RunLocation{".", location_.run}.segment_path(segment));
}

void Uploader::observe(const Entry& entry) {
  const auto note = [&](TrialId trial, std::uint32_t index, bool is_new) {
    observed_.checkpoints[name_in(trial, checkpoint_name(index))] = is_new;
  };
  std::visit(Overloaded{
                 [&](const Reported& fact) {
                   if (fact.report.checkpoint) note(fact.trial, *fact.report.checkpoint, true);
                 },
                 [&](const CheckpointAdded& fact) { note(fact.trial, fact.index, true); },
                 [&](const CheckpointRemoved& fact) { note(fact.trial, fact.index, false); },
                 [&](const SuspensionEnded& fact) { changed_trials_.insert(fact.trial); },
                 [&](const StatusChanged& fact) { changed_trials_.insert(fact.trial); },
                 [](const auto&) {},
             },
             entry.fact);
}

void Uploader::note_trial(const Trial& trial) {
  const bool is_settled = trial.is_final() || observed_.has_ended;
  observed_.trial_folders[trial.directory] =
      is_settled ? Contents::settled_files : Contents::growing_files;
  // A failed trial may be about to run again, and a clone may start from any trial.
  if (!frees_space_ || trial.status != TrialStatus::terminated ||
      scheduler_kind(run_.settings()).clones)
    return;
  for (const KeptCheckpoint& kept : trial.checkpoints)
    observed_.spare_checkpoints.insert(name_in(trial.id, checkpoint_name(kept.index)));
}

void Uploader::start_round(double now, std::shared_future<void> files_written) {
  next_round_ = now + period_s_;
  // Working files change all the time, so they go up only if the run ends before their trial.
  observed_.has_ended = run_.ended().has_value();
  for (const TrialId id : std::exchange(changed_trials_, {})) note_trial(run_.trial(id));
  for (const TrialId id : run_.running()) note_trial(run_.trial(id));
  if (observed_.has_ended) {
    for (const Trial& trial : run_.trials()) {
      if (!trial.is_final() && trial.attempts > 0) note_trial(trial);
    }
  }
  for (std::uint32_t segment = open_segment_;
       const auto size = file_size(location_.segment_path(segment)); ++segment) {
    observed_.segments[segment] = *size;
    open_segment_ = segment;
  }
  thread_.submit([this, work = std::exchange(observed_, {}), files = std::move(files_written)] {
    if (files.valid()) files.wait();
    std::optional<std::string> trouble;
    try {
      take_on(work);
      run_round();
    } catch (const std::exception& error) {
      trouble = error.what();
    }
    const std::scoped_lock lock(mutex_);
    trouble_ = std::move(trouble);
  });
}

std::optional<std::string> Uploader::trouble() {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

std::vector<std::string> Uploader::take_refusals() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(refusals_, {});
}

// The folder's checkpoints are deleted only on this thread, so none vanishes from under a round.
void Uploader::take_on(Work more) {
  for (const auto& [name, contents] : more.trial_folders) undone_.trial_folders[name] = contents;
  for (const auto& [name, is_new] : more.checkpoints) undone_.checkpoints[name] = is_new;
  for (const auto& [segment, size] : more.segments) undone_.segments[segment] = size;
  undone_.earlier_checkpoints.merge(more.earlier_checkpoints);
  undone_.spare_checkpoints.merge(more.spare_checkpoints);
  undone_.has_ended = more.has_ended;
  if (!undone_.segments.empty())
    sync_path(location_.segment_path(undone_.segments.rbegin()->first));
  for (const auto& [name, is_new] : more.checkpoints) {
    if (!is_new) remove_tree(path_of(name));
  }
}

void Uploader::run_round() {
  lease_.confirm();
  upload_tree(relative(objects_directory(".")), Contents::checkpoint);
  for (auto next = undone_.checkpoints.begin(); next != undone_.checkpoints.end();) {
    if (!next->second) {
      ++next;
      continue;
    }
    // Whatever has the name was uploaded by a driver that died before its journal followed.
    remove_from_store(next->first);
    upload_tree(next->first, Contents::checkpoint);
    next = undone_.checkpoints.erase(next);
  }
  for (auto& names = undone_.earlier_checkpoints; !names.empty(); names.erase(names.begin()))
    upload_tree(*names.begin(), Contents::checkpoint);
  for (auto& folders = undone_.trial_folders; !folders.empty(); folders.erase(folders.begin())) {
    upload_tree(folders.begin()->first, folders.begin()->second, true);
    remove_moved_working_files(folders.begin()->first);
  }
  lease_.confirm();
  for (const auto& [segment, size] : undone_.segments) {
    if (Version& stored = stored_[segment_name(segment)]; stored.size != size) {
      store_->upload(segment_name(segment), size);
      stored.size = size;
    }
  }
  for (const auto& [name, is_new] : undone_.checkpoints) remove_from_store(name);
  for (const std::string& name : undone_.spare_checkpoints) remove_tree(path_of(name));
  undone_ = {};
}

// Of a trial's own folder, it leaves out what goes up by other rules. A link among a trial's files
// may lead to a whole data set, so only a checkpoint's are followed.
void Uploader::upload_tree(const std::string& name, Contents contents, bool is_trial_folder) {
  for (const std::string& inside : list_directory(path_of(name))) {
    const std::string entry = joined(name, inside);
    if (is_trial_folder && (is_checkpoint_name(inside) || is_staging_name(inside) ||
                            (is_working_name(inside) && !undone_.has_ended) ||
                            entry == relative(journal_directory("."))))
      continue;
    const auto status =
        file_status(path_of(entry), contents == Contents::checkpoint ? Links::follow : Links::keep);
    if (status && status->is_directory) upload_tree(entry, contents);
    if (status && status->is_regular)
      upload_file(entry, {status->size, status->modified_ns}, contents);
  }
}

void Uploader::upload_file(const std::string& name, Version version, Contents contents) {
  if (const auto known = stored_.find(name); known != stored_.end()) {
    Version& stored = known->second;
    // Of what an earlier driver uploaded, only the size is known.
    if (stored == Version{version.size}) stored = version;
    if (stored == version ||
        (contents == Contents::growing_files && has_grown_a_little(stored.size, version.size)))
      return;
  }
  const auto try_to_upload = [&]() -> std::optional<std::string> {
    try {
      store_->upload(name, version.size);
    } catch (const std::exception& error) {
      // The journal must never list a checkpoint of which the store has only a part.
      if (contents == Contents::checkpoint) throw;
      return error.what();
    }
    return std::nullopt;
  };
  if (try_to_upload()) {
    // This throws in an outage. Otherwise it is the file that fails, and the rest must not wait.
    lease_.renew_now();
    if (const auto why = try_to_upload(); why && path_exists(path_of(name))) {
      const std::scoped_lock lock(mutex_);
      refusals_.push_back(format("{} could not be uploaded, and is kept only there: {}",
                                 path_of(name), trimmed(*why)));
    }
  }
  stored_[name] = version;
}

// Those that went up while their trial was unfinished have since moved into its own folder.
void Uploader::remove_moved_working_files(const std::string& trial_folder) {
  const std::string prefix = joined(trial_folder, working_name());
  std::set<std::string> folders;
  for (auto file = stored_.lower_bound(prefix);
       file != stored_.end() && file->first.starts_with(prefix); ++file)
    folders.insert(file->first.substr(0, file->first.find('/', prefix.size())));
  for (const std::string& folder : folders) {
    if (is_working_name(folder.substr(folder.rfind('/') + 1)) && !path_exists(path_of(folder)))
      remove_from_store(folder);
  }
}

void Uploader::remove_from_store(const std::string& name) {
  // '0' follows '/'.
  const auto first = stored_.lower_bound(name + '/');
  const auto end = stored_.lower_bound(name + '0');
  if (first != end) store_->remove(name);
  stored_.erase(first, end);
}

}  // namespace stretto
