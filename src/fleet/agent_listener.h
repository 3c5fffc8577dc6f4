#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fleet/launcher.h"
#include "os/fd_reader.h"
#include "os/tls.h"

namespace stretto {

// A cluster run's TCP port. It lets in only those that prove the secret and have this release.
class AgentListener {
 public:
  struct Handlers {
    std::function<void(Fd socket, TlsSession tls)> on_admitted;
    std::function<void(const std::string& address, const std::string& why)> on_refused;
  };

  // `place` is "", "HOST", ":PORT" or "HOST:PORT". An IPv6 address stands in brackets.
  AgentListener(EventLoop& loop, const std::string& place, std::string secret, Handlers handlers);

  // The function gives addresses, the likeliest first, and the port. It may ask a name server.
  std::function<AgentConnectInfo()> connect_info() const;
  // Call it often, outside the event loop's handlers.
  void tidy();

 private:
  struct PendingConnection {
    TlsSession tls;
    std::string address;
    double since = 0;
    bool done = false;
    std::unique_ptr<FdReader> reader;
  };

  void accept_connections();
  void hear(PendingConnection& connection, std::string& bytes) const;

  EventLoop& loop_;
  std::string host_;
  std::string secret_;
  Handlers handlers_;
  Fd listener_;
  EventLoop::Watch watch_;
  bool listening_ = false;
  std::vector<std::unique_ptr<PendingConnection>> pending_;
};

}  // namespace stretto
