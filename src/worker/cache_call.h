#pragma once

#include <optional>
#include <string>

#include "os/children.h"
#include "wire/blocking_link.h"

namespace stretto {

constexpr const char* kCacheSocketName = "cache";

// One call of a cached function, in any process of a trial. If the process is to compute the result
// and this ends without one, the next process that waits computes it.
class CacheCall {
 public:
  // `folder` is the agent's scratch folder.
  explicit CacheCall(const std::string& folder);
  CacheCall(const CacheCall&) = delete;
  CacheCall& operator=(const CacheCall&) = delete;
  ~CacheCall() { close(); }

  // Sends a CacheAsk or a CacheOffer, and waits. Without a cache, every answer is empty.
  CacheAnswer exchange(const Message& message);
  // An answer's file must have been opened by then.
  void close();

 private:
  std::optional<BlockingLink> link_;
  Pid pid_ = own_pid();
};

}  // namespace stretto
