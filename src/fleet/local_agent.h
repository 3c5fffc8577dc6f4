#pragma once

#include <functional>
#include <memory>
#include <string>

#include "wire/channel.h"

namespace stretto {

// An agent on this machine, reached through a socket pair: nothing else can connect to it.
// It dies with the thread that made it. Once this is destroyed, none of its processes is left.
class LocalAgent {
 public:
  // `objects_fd` is the front end's shared memory, which workers inherit.
  LocalAgent(EventLoop& loop, const std::vector<std::string>& command, Setup setup, int objects_fd,
             Channel::OnMessage on_message, FdReader::OnClose on_close);
  ~LocalAgent();

  Channel& channel() { return *channel_; }
  Pid pid() const { return pid_; }
  const std::string& scratch() const { return scratch_; }
  // Lets idle workers run their exit handlers, and waits for that.
  void dismiss();
  // Ends the agent and whatever it has started, and says how the agent itself ended.
  std::string stop();

 private:
  Pid pid_ = 0;
  std::string scratch_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace stretto
