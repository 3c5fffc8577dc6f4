#include "worker/cache_call.h"

#include "os/link_listener.h"

namespace stretto {

CacheCall::CacheCall(const std::string& folder) {
  if (Fd socket = open_link(folder, kCacheSocketName)) link_.emplace(std::move(socket));
}

CacheAnswer CacheCall::exchange(const Message& message) {
  auto answer = link_ && link_->send(message) ? link_->receive() : std::nullopt;
  return answer ? std::get<CacheAnswer>(*std::move(answer)) : CacheAnswer{};
}

// Children that the function has forked may keep the socket open, so its end would not be noticed.
void CacheCall::close() {
  if (link_ && own_pid() == pid_) link_->send(Dismiss{});
  link_.reset();
}

}  // namespace stretto
