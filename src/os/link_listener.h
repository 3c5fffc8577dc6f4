// Connections between the processes of one user on one machine, named by a file in a folder.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/event_loop.h"
#include "os/fd.h"

namespace stretto {

// Returns a blocking stream socket, or none if nothing listens there. The listener gets its other
// end, and then a copy of `file` if there is one.
Fd open_link(const std::string& folder, const std::string& name, int file = -1);

// In a folder that cannot hold a socket, it hears nothing.
class LinkListener {
 public:
  LinkListener(EventLoop& loop, const std::string& folder, const std::string& name,
               std::function<void(std::vector<Fd>)> on_link);

 private:
  void listen();

  Fd socket_;
  std::optional<EventLoop::Watch> watch_;
  std::function<void(std::vector<Fd>)> on_link_;
};

}  // namespace stretto
