#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace stretto {

// Runs one program after another, passes their output on to ours, and hands it out by lines.
// Their standard output is a terminal, since most programs hold back what they print to a pipe.
class Child {
 public:
  Child();

  void start(std::vector<std::string> command, std::vector<std::string> environment);

  struct Listener {
    // These return false to have the program stopped.
    std::function<bool(std::string_view line)> on_line;
    int other_fd = -1;
    std::function<bool()> on_other_readable;
  };
  // Returns the wait status, or none if it was stopped. No descendant of it is left.
  std::optional<int> follow(const Listener& listener);
  void kill_all();
  const std::string& last_errors() const { return last_errors_; }

 private:
  struct Stream {
    FdPair ends;
    int passed_to = -1;
    std::string partial;
  };

  // Returns whether there was anything.
  bool read_from(Stream& stream, const Listener& listener);
  void give(std::string_view line, const Listener& listener);

  std::array<Stream, 2> streams_;
  Fd exits_;
  pid_t pid_ = 0;
  std::optional<double> kill_at_;
  std::string last_errors_;
};

}  // namespace stretto
