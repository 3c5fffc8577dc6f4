#pragma once

#include <functional>

#include "control/uploader.h"

namespace stretto {

// For a run that is kept elsewhere, and whose folder is only a working copy.
struct StoreOptions {
  std::shared_ptr<Store> store;
  // What the user calls the run's place there.
  std::string address;
  double period_s = 5;
  // How long an outage is sat out when the run cannot go on, or end, without the store.
  double patience_s = 1800;
  // The address is then a folder, which other processes read and write as they do any run's.
  bool is_mounted = false;
};

// The transfers without which a run cannot go on or end. Both sit an outage out, and throw an Error
// of kind `storage` if it lasts.
struct StoreSync {
  const StoreOptions& options;
  std::string folder;
  std::string address;
  std::function<void(const std::string&)> warn;
  // It is asked between the tries.
  std::function<bool()> should_give_up;

  void download(const std::string& checkpoint_path) const;
  // `on_slow` is called once if that takes a while.
  void finish_uploads(Uploader& uploader, double now, std::function<void()> on_slow) const;
};

}  // namespace stretto
