#pragma once

#include <optional>
#include <string>

#include "agent/supervisor.h"

namespace stretto {

// What an agent on another machine than its controller's starts with.
struct RemoteStart {
  TlsSession tls;
  std::string name;
  // If set, this interpreter is used in place of the driver's.
  std::string python;
  std::string scratch;
};

// An agent exits with this status if its controller has gone without dismissing it.
constexpr int kControllerLost = 3;

// Does what one controller says, over one connection.
class Agent {
 public:
  Agent(Fd socket, std::optional<RemoteStart> remote);
  // No process that it has started outlives it.
  [[noreturn]] void run();

 private:
  void on_message(Message message);
  void on_attempt_message(Supervisor& supervisor, Message& message);
  void on_greeting(const Greeting& greeting);
  void on_setup(Setup setup);
  void beat();

  std::optional<RemoteStart> remote_;
  EventLoop loop_;
  Channel channel_;
  ControllerLink controller_{channel_};
  std::optional<Supervisor> supervisor_;
  std::string scratch_;
  // NAME=value, for workers.
  std::vector<std::string> node_variables_;
  double timeout_s_ = 0;
  bool dismissed_ = false;
  std::optional<int> exit_status_;
};

}  // namespace stretto
