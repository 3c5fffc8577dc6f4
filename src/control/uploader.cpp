#include "control/uploader.h"

#include "core/overloaded.h"
#include "core/text.h"
#include "os/files.h"

namespace stretto {
namespace {

// "./x" and "x" are one name: a trainer's trial has the folder ".".
std::string joined(const std::string& folder, const std::string& name) {
  return folder == "." ? name : format("{}/{}", folder, name);
}

std::string relative(const std::string& path) { return path.substr(path.find('/') + 1); }

// Each renewal is two requests, and a driver that has died is waited for six times as long.
constexpr double kRenewalSeconds = 3;

Lease::Record lease_in(const std::shared_ptr<Store>& store) {
  const std::string name = relative(store_lease_file("."));
  return {[store, name] { return store->read(name); },
          [store, name](const std::string& record) { store->write(name, record); },
          kRenewalSeconds};
}

}  // namespace

Uploader::Uploader(std::shared_ptr<Store> store, RunLocation location, const RunState& run,
                   double period_s, std::string address)
    : store_(std::move(store)),
      location_(std::move(location)),
      run_(run),
      period_s_(period_s),
      lease_(lease_in(store_), std::move(address)) {
  // An earlier driver may have died with any of it not uploaded.
  for (const Trial& trial : run.trials()) {
    observed_.folders.insert(trial.directory);
    for (const KeptCheckpoint& kept : trial.checkpoints)
      observed_.folders.insert(name_in(trial.id, checkpoint_name(kept.index)));
  }
}

std::string Uploader::path_of(const std::string& name) const {
  return format("{}/{}", location_.folder, name);
}

std::string Uploader::name_in(TrialId trial, const std::string& inside) const {
  return joined(run_.trial(trial).directory, inside);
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
                 [&](const SuspensionEnded& fact) {
                   observed_.folders.insert(run_.trial(fact.trial).directory);
                 },
                 [&](const StatusChanged& fact) {
                   observed_.folders.insert(run_.trial(fact.trial).directory);
                 },
                 [](const auto&) {},
             },
             entry.fact);
}

void Uploader::start_round(double now, std::shared_future<void> files_written) {
  next_round_ = now + period_s_;
  for (const TrialId id : run_.running()) observed_.folders.insert(run_.trial(id).directory);
  // Working files change all the time, so they go up only if the run ends before their trial.
  observed_.has_ended = run_.ended().has_value();
  for (const Trial& trial : run_.trials()) {
    if (!observed_.has_ended) break;
    if (!trial.is_final() && trial.attempts > 0) observed_.folders.insert(trial.directory);
  }
  for (std::uint32_t segment = 1; segment <= location_.segment_count(); ++segment) {
    const std::string name = relative(RunLocation{".", location_.run}.segment_path(segment));
    observed_.segments[name] = file_size(path_of(name)).value_or(0);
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

// The folder's checkpoints are deleted only here, so none vanishes from under a round.
void Uploader::take_on(Work more) {
  undone_.folders.merge(more.folders);
  undone_.segments = std::move(more.segments);
  undone_.has_ended = more.has_ended;
  for (const auto& [name, is_new] : more.checkpoints) undone_.checkpoints[name] = is_new;
  if (!undone_.segments.empty()) sync_path(path_of(undone_.segments.rbegin()->first));
  for (const auto& [name, is_new] : more.checkpoints) {
    if (!is_new) remove_tree(path_of(name));
  }
}

void Uploader::run_round() {
  lease_.confirm();
  if (!stored_) {
    std::map<std::string, Version> found;
    for (const auto& [name, size] : store_->list()) found[name] = {size};
    stored_ = std::move(found);
  }
  upload_tree(relative(objects_directory(".")), true);
  for (auto next = undone_.checkpoints.begin(); next != undone_.checkpoints.end();) {
    if (!next->second) {
      ++next;
      continue;
    }
    // Whatever has the name was uploaded by a driver that died before its journal followed.
    remove_from_store(next->first);
    upload_tree(next->first, true);
    next = undone_.checkpoints.erase(next);
  }
  while (!undone_.folders.empty()) {
    const std::string& name = *undone_.folders.begin();
    upload_tree(name, is_checkpoint_name(name.substr(name.rfind('/') + 1)));
    remove_moved_working_files(name);
    undone_.folders.erase(undone_.folders.begin());
  }
  lease_.confirm();
  for (const auto& [name, size] : undone_.segments) {
    if (Version& stored = (*stored_)[name]; stored.size != size) {
      store_->upload(name, size);
      stored.size = size;
    }
  }
  for (const auto& [name, is_new] : undone_.checkpoints) remove_from_store(name);
  undone_ = {};
}

// Unless `whole`, it leaves out what a trial's folder has that goes up by other rules.
void Uploader::upload_tree(const std::string& name, bool whole) {
  if (!stored_) return;
  for (const std::string& inside : list_directory(path_of(name))) {
    const std::string entry = joined(name, inside);
    if (!whole && (is_checkpoint_name(inside) || is_staging_name(inside) ||
                   (is_working_name(inside) && !undone_.has_ended) ||
                   entry == relative(journal_directory("."))))
      continue;
    const auto status = file_status(path_of(entry), whole ? Links::follow : Links::keep);
    if (status && status->is_directory) upload_tree(entry, true);
    if (!status || !status->is_regular) continue;
    const Version version{status->size, status->modified_ns};
    const auto known = stored_->find(entry);
    // Of what an earlier driver uploaded, only the size is known.
    if (known == stored_->end() ||
        (known->second != version && known->second != Version{version.size}))
      store_->upload(entry, version.size);
    (*stored_)[entry] = version;
  }
}

// Those that went up while their trial was unfinished have since moved into its own folder.
void Uploader::remove_moved_working_files(const std::string& trial_folder) {
  if (!stored_) return;
  const std::string prefix = joined(trial_folder, working_name());
  std::set<std::string> folders;
  for (auto file = stored_->lower_bound(prefix);
       file != stored_->end() && file->first.starts_with(prefix); ++file)
    folders.insert(file->first.substr(0, file->first.find('/', prefix.size())));
  for (const std::string& folder : folders) {
    if (is_working_name(folder.substr(folder.rfind('/') + 1)) && !path_exists(path_of(folder)))
      remove_from_store(folder);
  }
}

void Uploader::remove_from_store(const std::string& name) {
  if (!stored_) return;
  // '0' follows '/'.
  const auto first = stored_->lower_bound(name + '/');
  const auto end = stored_->lower_bound(name + '0');
  if (first != end) store_->remove(name);
  stored_->erase(first, end);
}

void Uploader::drop_checkpoints() const {
  for (const Trial& trial : run_.trials()) {
    for (const KeptCheckpoint& kept : trial.checkpoints)
      remove_tree(path_of(name_in(trial.id, checkpoint_name(kept.index))));
  }
}

}  // namespace stretto
