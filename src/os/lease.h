#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "os/fd.h"

namespace stretto {

// The right to write a run. Its holder names itself in a record, and renews that from a
// thread of its own. A record that is not renewed expires, and a holder that then finds another's
// name there must stop.
class Lease {
 public:
  // Both functions may throw, and are called from any thread.
  struct Record {
    std::function<std::string()> read;
    std::function<void(const std::string&)> write;
    double renewal_seconds = 1;
  };
  struct Holder {
    // "process 12 on node3".
    std::string name;
    // 0 if it has not said which of the folder's runs it drives.
    std::uint32_t run = 0;
  };

  // Throws an Error of kind `in_use` that names the holder. Where it cannot be told whether that
  // is alive, this waits until the record is renewed or has expired.
  Lease(Record record, std::string run_name);
  // The record is a file. It is also locked, which settles most cases at once, but locks may be
  // absent or hold only on one machine.
  Lease(const std::string& lock_file, std::string run_name);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  void name_run(std::uint32_t run);
  // Reads the record first if that is overdue, as after a suspension.
  void confirm();
  // Throws if the record cannot be written, or is another's.
  void renew_now();
  // Throws an Error of kind `in_use` if another driver is known to have taken over.
  void require_held() const;

  static std::optional<Holder> holder(const std::string& lock_file);
  static bool is_held(const std::string& lock_file) { return holder(lock_file).has_value(); }

 private:
  void take();
  void write();
  void renew();
  void keep_renewing();

  Record record_;
  std::string run_name_;
  Fd lock_;
  std::string token_;
  std::uint32_t run_ = 0;
  std::atomic<double> renewed_at_ = 0;
  std::atomic<bool> lost_ = false;
  std::mutex mutex_;
  std::condition_variable released_;
  bool releasing_ = false;
  std::thread renewer_;
};

}  // namespace stretto
