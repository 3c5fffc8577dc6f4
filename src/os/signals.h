#pragma once

#include <cstdint>
#include <string>

#include "os/fd.h"

namespace stretto {

using Pid = int;

enum class Signal : std::uint8_t {
  hang_up,
  kill,
  terminate,
  resume,
  user1,
  broken_pipe,
  urgent,
  stop,
  interrupt,
};

int signal_number(Signal signal);
// "SIGKILL".
std::string signal_name(int number);

// Returns false if there is no such process, or it is another user's.
bool send_signal(Pid process, Signal signal);
void send_signal_to_group(Pid leader, Signal signal);
void ignore_signal(Signal signal);
// A blocked signal stays pending, and arrives once it is unblocked.
void block_signal(Signal signal);
void unblock_signal(Signal signal);
bool is_pending(Signal signal);

// From now on Ctrl-C, SIGTERM, SIGUSR1 and SIGHUP only make was_interrupted() true. A second
// Ctrl-C ends the process.
void catch_interrupts();
bool was_interrupted();

// A descriptor that becomes readable when a child ends. A process has at most one at a time.
class ChildEvents {
 public:
  ChildEvents();
  ChildEvents(const ChildEvents&) = delete;
  ChildEvents& operator=(const ChildEvents&) = delete;
  // Puts the earlier handler of SIGCHLD back.
  ~ChildEvents();

  int fd() const { return fd_.get(); }
  // Call it before reaping.
  void clear() const;

 private:
  Fd fd_;
};

}  // namespace stretto
