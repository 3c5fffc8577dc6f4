// A Python program's trials are forked from a warm Python of the program's own interpreter, which
// runs python/stretto/_standalone/warm_script.py. It makes each worker: a process that forks the
// future program and then becomes a runner. So the program is the runner's child, as a cold one is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/signals.h"
#include "program/program.h"
#include "wire/fork_link.h"

namespace stretto {

// The fork server's end.
class WarmPython {
 public:
  // Waits for its imports. It starts nothing for another kind of program. `environment` is what
  // every trial's program has.
  WarmPython(const Program& program, std::vector<std::string> environment,
             const std::string& scratch);

  Pid pid() const { return pid_; }
  // Returns the worker's process id, or 0 if it has made none.
  Pid make_worker(const WorkerEnds& ends);
  // Why a Python program has no warm Python.
  const std::string& trouble() const { return trouble_; }

 private:
  std::optional<std::string> await_answer();
  void give_up(std::string trouble);

  Pid pid_ = 0;
  Fd link_;
  Fd output_;
  std::string trouble_;
};

// A runner's end: the fork of the warm Python that waits to become its program.
class WarmChild {
 public:
  // Returns none unless a warm Python has made this process.
  static std::optional<WarmChild> inherit();

  Pid server() const { return server_; }

  struct Answer {
    // 0 if the program must start cold.
    Pid pid = 0;
    // What the user should hear about that, or about imports that the fork lacks.
    std::string remark;
  };
  // It serves one call. The program runs in this process's working directory.
  Answer start(const std::vector<std::string>& command, const std::vector<std::string>& environment,
               const std::string& samples_path, int out, int err);

 private:
  WarmChild(Pid server, Pid child);

  Pid server_;
  Pid child_;
  Fd link_;
};

}  // namespace stretto
