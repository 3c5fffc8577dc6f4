#include "control/store_sync.h"

#include <thread>

#include "control/working_copy.h"
#include "core/error.h"
#include "os/clock.h"

namespace stretto {
namespace {

constexpr auto kRetryInterval = std::chrono::seconds(1);
constexpr auto kNap = std::chrono::milliseconds(5);
constexpr double kQuietSeconds = 3;

// `attempt` returns why it has failed.
void sit_out_outage(const StoreSync& sync, std::string_view aim,
                    const std::function<std::optional<std::string>()>& attempt) {
  const double deadline = steady_now() + sync.options.patience_s;
  for (bool told = false; const auto trouble = attempt();) {
    if (steady_now() >= deadline || sync.should_give_up()) {
      fail(ErrorKind::storage,
           "Could not {} {}: {} All results are in {}, from where a restore on this machine "
           "uploads them.",
           aim, sync.address, *trouble, sync.folder);
    }
    if (!std::exchange(told, true)) {
      sync.warn(format("Could not {} {}: {} Trying again for up to {} (sync_timeout).", aim,
                       sync.address, *trouble, duration_text(sync.options.patience_s)));
    }
    std::this_thread::sleep_for(kRetryInterval);
  }
}

}  // namespace

void StoreSync::download(const std::string& checkpoint_path) const {
  sit_out_outage(*this, "download a checkpoint from", [&]() -> std::optional<std::string> {
    try {
      options.store->download(checkpoint_path.substr(folder.size() + 1));
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  });
}

void StoreSync::finish_uploads(Uploader& uploader, double now,
                               std::function<void()> on_slow) const {
  const double slow_at = steady_now() + kQuietSeconds;
  sit_out_outage(*this, "upload to", [&] {
    uploader.require_lease();
    uploader.start_round(now);
    while (!uploader.idle()) {
      if (on_slow && steady_now() >= slow_at) std::exchange(on_slow, nullptr)();
      std::this_thread::sleep_for(kNap);
    }
    return uploader.trouble();
  });
  for (const std::string& refusal : uploader.take_refusals()) warn(refusal);
  set_ahead(folder, false);
}

}  // namespace stretto
