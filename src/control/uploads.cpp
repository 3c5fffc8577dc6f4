// The controller's care for a run beyond its own life: uploads, and endings from outside.
#include <thread>

#include "control/controller.h"
#include "core/error.h"
#include "diagnose/findings.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr double kRetrySeconds = 1;
constexpr auto kNap = std::chrono::milliseconds(5);

}  // namespace

void Controller::upload_if_due(double now) {
  if (!uploader_ || !uploader_->due(now)) return;
  if (const auto trouble = uploader_->trouble()) {
    feed(
        Finding{.code = "store-unreachable",
                .evidence = format("An upload to {} failed. The run goes on in {}, and uploads are "
                                   "retried until they succeed.",
                                   address(), location_.folder),
                .fix = "If it lasts, check the store, the credentials and the free space there.",
                .details = *trouble});
  }
  commit_batch();
  files_.finish();
  uploader_->start_round(now);
}

// `attempt` returns why it failed.
void Controller::sit_out_outage(std::string_view aim,
                                const std::function<std::optional<std::string>()>& attempt) {
  const double deadline = steady_now() + options_.store.patience_s;
  for (bool told = false; const auto trouble = attempt();) {
    if (steady_now() >= deadline) {
      fail(ErrorKind::storage,
           "Could not {} {}: {} All results are in {}, from where a restore on this machine "
           "uploads them.",
           aim, address(), *trouble, location_.folder);
    }
    if (!std::exchange(told, true)) {
      console_.warn(format("Could not {} {}: {} Trying again for up to {} (sync_timeout).", aim,
                           address(), *trouble, duration_text(options_.store.patience_s)));
    }
    // It is asked only so that a second Ctrl-C can abort.
    if (hooks_.should_end) hooks_.should_end();
    std::this_thread::sleep_for(std::chrono::duration<double>(kRetrySeconds));
  }
}

void Controller::finish_uploads() {
  if (!uploader_) return;
  constexpr double kQuietSeconds = 3;
  double announce_at = steady_now() + kQuietSeconds;
  sit_out_outage("upload to", [&] {
    uploader_->require_lease();
    uploader_->start_round(clock_.now());
    while (!uploader_->idle()) {
      if (steady_now() >= announce_at) {
        announce_at = kNever;
        console_.notice(format("Uploading the last results to {}.", address()));
      }
      std::this_thread::sleep_for(kNap);
    }
    return uploader_->trouble();
  });
  uploader_->drop_checkpoints();
}

// A restore downloads no checkpoint until a trial starts from it.
void Controller::fetch_checkpoint(const std::string& path) {
  if (path.empty() || path_exists(path)) return;
  sit_out_outage("download a checkpoint from", [&]() -> std::optional<std::string> {
    try {
      options_.store.store->download(path.substr(location_.folder.size() + 1));
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  });
}

// The folder's name now leads to the new run, so each earlier one gets a path that can be seen.
void Controller::keep_earlier_runs() {
  for (std::uint32_t run = 1; run < location_.run; ++run)
    make_directories(RunLocation{location_.folder, run}.own_path());
  console_.notice(
      "A new run starts beside this folder's earlier one, which opens and restores from " +
      address_of({location_.folder, location_.run - 1}, false));
}

void Controller::watch_working_files() {
  constexpr std::uint64_t kLargeBytes = std::uint64_t{100} << 20U;
  if (const std::uint64_t bytes = files_.working_bytes(); bytes >= kLargeBytes)
    feed(large_files(state(), static_cast<double>(bytes)));
}

void Controller::watch_time_limit() {
  const auto warning = time_limit_.poll(unix_now());
  if (!warning) return;
  console_.warn(*warning);
  feed(StopRun{Ending::interrupted, std::string(kOutOfTime)});
}

// A file, and not a signal, so that a run can be stopped from another machine.
void Controller::watch_stop_file(double now) {
  constexpr double kLookSeconds = 0.5;
  if (now < next_stop_look_) return;
  next_stop_look_ = now + kLookSeconds;
  journal_->require_in_place();
  refresh_directory(journal_directory(location_.folder));
  if (!path_exists(stop_file(location_.folder))) return;
  remove_wholly(stop_file(location_.folder));
  console_.notice("`stretto stop` has asked the run to stop. All results so far are kept.");
  feed(StopRun{Ending::interrupted});
}

void Controller::requeue_if_asked() {
  if (!time_limit_.is_reached()) return;
  if (const auto refusal = options_.platform->requeue()) console_.warn(*refusal);
}

}  // namespace stretto
