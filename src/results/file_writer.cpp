#include "results/file_writer.h"

#include <bit>

#include "core/error.h"
#include "core/overloaded.h"
#include "os/files.h"
#include "results/history.h"
#include "results/working_folder.h"
#include "wire/framing.h"

namespace stretto {
namespace {

// A batch that kept a core for a millisecond would end the spinning of a trial that reports
// quickly.
constexpr std::size_t kBatchChanges = 64;
constexpr std::size_t kBatchBytes = std::size_t{256} << 10U;

void remove_staging(const std::string& trial_path) {
  for (const std::string& name : list_directory(trial_path)) {
    if (is_staging_name(name)) remove_tree(format("{}/{}", trial_path, name));
  }
}

}  // namespace

FileWriter::FileWriter(RunLocation location, const RunState& run, FileOptions options,
                       PickleConfig pickle_config)
    : location_(std::move(location)),
      run_(run),
      options_(std::move(options)),
      pickle_config_(pickle_config ? std::move(pickle_config)
                                   : [](const Value&) { return std::string(); }) {}

FileWriter::~FileWriter() {
  try {
    flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Another error is on its way to the user, and a restore writes the files again.
  }
}

std::string FileWriter::path_of(const Trial& trial) const {
  return trial.path_in(location_.folder);
}

void FileWriter::repair() const {
  History history;
  history.catch_up(location_, run_);
  for (const auto& [trial, index] : history.removed_checkpoints()) {
    remove_tree(format("{}/{}", path_of(run_.trial(trial)), checkpoint_name(index)));
  }
  for (const Trial& trial : run_.trials()) {
    if (trial.attempts == 0) continue;
    const std::string path = path_of(trial);
    remove_staging(path);
    if (trial.is_final()) keep_working_files(path, trial.request.is_gang(), options_);
    // Renamed, but the record that would have acknowledged it was never written.
    if (trial.status == TrialStatus::running)
      remove_tree(format("{}/{}", path, checkpoint_name(trial.next_checkpoint)));

    const Value& config = trial.last ? trial.config_at(trial.sequence()) : trial.config;
    TrialFolder folder(path, config, options_, 0);
    // A clone's may still be those from before it was cloned.
    if (file_size(path + "/params.pkl").value_or(0) == 0 || trial.source)
      folder.write_params(pickle_config_(config));
    if (trial.failure && file_size(path + "/error.txt").value_or(0) == 0)
      folder.write_error(*trial.failure);
    std::vector<std::pair<Report, ReportOrigin>> reports;
    for (Report& report : history.reports(trial.id)) {
      ReportOrigin origin = origin_of(run_, trial.id, report.node);
      reports.emplace_back(std::move(report), std::move(origin));
    }
    folder.restore_reports(reports, trial);
  }
}

void FileWriter::observe(const Entry& entry) {
  std::visit(Overloaded{
                 [&](const AttemptPlaced& placed) {
                   if (!placed.wakes) on_placed(run_.trial(placed.trial));
                 },
                 [&](const SuspensionEnded& ended) { on_status(run_.trial(ended.trial), {}); },
                 [&](const Allocated& resized) {
                   if (resized.cause != Allocated::Cause::resize) return;
                   push([this, id = resized.trial,
                         origin = origin_of(run_, resized.trial, resized.placement.at(0).node)] {
                     open_.at(id).origin = origin;
                   });
                 },
                 [&](const Reported& reported) {
                   push(
                       [this, reported] {
                         OpenTrial& open = open_.at(reported.trial);
                         open.folder.add_report(reported.report, open.origin);
                       },
                       encoded_size(reported.report.metrics));
                 },
                 [&](const TrialDefined& defined) {
                   push([this, id = defined.trial, config = defined.config,
                         pickled = pickle_config_(defined.config)] {
                     if (open_.contains(id)) open_.at(id).folder.change_params(config, pickled);
                   });
                 },
                 [&](const StatusChanged& change) { on_status(run_.trial(change.trial), change); },
                 [](const auto&) {},
             },
             entry.fact);
}

void FileWriter::on_placed(const Trial& trial) {
  const bool new_config = trial.attempts == 1 || trial.source || run_.settings().training;
  std::string pickled = new_config ? pickle_config_(trial.config) : "";
  const std::size_t size = pickled.size();
  push(
      [this, new_config, id = trial.id, path = path_of(trial), config = trial.config,
       reports = trial.sequence(), origin = origin_of(run_, trial.id, trial.node()),
       pickled = std::move(pickled)] {
        TrialFolder folder(path, config, options_, reports);
        if (new_config && reports == 0) folder.write_params(pickled);
        if (new_config && reports > 0) folder.write_params_with_next_report(pickled);
        open_.emplace(id, OpenTrial{std::move(folder), origin});
      },
      size);
}

void FileWriter::on_status(const Trial& trial, const StatusChanged& change) {
  if (change.suspended) return push([this, id = trial.id] { open_.at(id).folder.flush(true); });
  push([this, id = trial.id] {
    if (auto closed = open_.extract(id)) closed.mapped().folder.flush(true);
  });
  if (trial.is_final()) {
    push([this, id = trial.id, path = path_of(trial), is_gang = trial.request.is_gang()] {
      count_working_bytes(id, keep_working_files(path, is_gang, options_));
    });
  } else if (std::has_single_bit(trial.attempts)) {
    // Ever more seldom, since a trial may be paused at every step.
    push([this, id = trial.id, path = path_of(trial)] {
      count_working_bytes(id, working_files_size(path));
    });
  }
  // One that has failed on a bad node or GPU runs again at once, in that same folder.
  if (failed_.erase(trial.id) > 0) finish();
  if (trial.status == TrialStatus::failed) failed_.insert(trial.id);
  if (change.reason == StopReason::returned) return;
  // An attempt that was cut off may have left a checkpoint half copied.
  push([this, path = path_of(trial), staging = staging_name(trial.attempts),
        failure = change.failure] {
    remove_tree(format("{}/{}", path, staging));
    if (failure) TrialFolder(path, {}, options_, 0).write_error(*failure);
  });
}

void FileWriter::count_working_bytes(TrialId trial, std::uint64_t bytes) {
  if (bytes > 0) working_bytes_ += bytes - std::exchange(working_sizes_[trial], bytes);
}

void FileWriter::add_output(TrialId trial, Stream stream, std::string bytes) {
  const std::size_t size = bytes.size();
  push(
      [this, trial, stream, bytes = std::move(bytes)] {
        if (open_.contains(trial)) open_.at(trial).folder.add_output(stream, bytes);
      },
      size);
}

void FileWriter::push(Change change, std::size_t bytes) {
  batch_.push_back(std::move(change));
  batch_bytes_ += bytes;
  if (batch_.size() >= kBatchChanges || batch_bytes_ >= kBatchBytes) flush();
}

void FileWriter::flush() {
  if (batch_.empty()) return;
  batch_bytes_ = 0;
  thread_.submit([this, batch = std::exchange(batch_, {})] {
    for (const Change& change : batch) change();
    for (auto& [id, open] : open_) open.folder.flush(false);
  });
}

std::shared_future<void> FileWriter::when_written() {
  flush();
  const auto written = std::make_shared<std::promise<void>>();
  thread_.submit([written] { written->set_value(); });
  return written->get_future().share();
}

void FileWriter::finish() {
  flush();
  thread_.wait_until_idle();
}

}  // namespace stretto
