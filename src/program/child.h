#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/signals.h"

namespace stretto {

// Runs one program after another, passes their output on to ours, and hands it out by lines.
// Their standard output is a terminal, since most programs hold back what they print to a pipe.
class Child {
 public:
  // Of the terminal. A progress bar cuts its metrics off at the width.
  static constexpr int kColumns = 240;
  static constexpr int kRows = 50;

  Child();

  // `launch` is given the program's two outputs, and returns the id of a child that has them.
  void start(const std::function<Pid(int out, int err)>& launch);

  struct Line {
    std::string_view text;
    bool is_error = false;
    // Otherwise a carriage return ends it, and it may be drawn over.
    bool is_whole = true;
  };
  struct Listener {
    // These return false to have the program stopped.
    std::function<bool(const Line& line)> on_line;
    int other_fd = -1;
    std::function<bool()> on_other_readable;
    // If it is set, a line is not passed on from this mark to its end.
    std::string_view hidden_mark;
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
    // So many bytes of that unfinished line have been passed on.
    std::size_t passed = 0;

    void pass_on(std::string_view line);
  };

  // Returns whether there was anything.
  bool read_from(Stream& stream, const Listener& listener);
  void give(const Line& line, const Listener& listener);
  void stop();

  std::array<Stream, 2> streams_;
  ChildEvents exits_;
  Pid pid_ = 0;
  std::optional<double> kill_at_;
  std::string last_errors_;
};

}  // namespace stretto
