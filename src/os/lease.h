#pragma once

#include <string>

#include "os/fd.h"

namespace stretto {

// The right to write an experiment: a lock that the kernel takes back when the process dies, so
// it never has to be broken. A file system without locks grants it to everyone.
class Lease {
 public:
  // Throws an Error of kind `in_use` that names the holder.
  Lease(const std::string& lock_file, const std::string& experiment);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  static bool is_held(const std::string& lock_file);

 private:
  Fd fd_;
};

}  // namespace stretto
