// stretto-agent: supervises one node's workers for the controller on its parent socket.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "agent/supervisor.h"
#include "core/error.h"
#include "core/overloaded.h"
#include "os/files.h"

namespace stretto {
namespace {

class Agent {
 public:
  Agent()
      : controller_(
            loop_, Fd(kParentSocketFd),
            [this](Message&& message) { on_message(std::move(message)); },
            [this] { stopping_ = true; }) {
    loop_.on_signal(SIGTERM, [this] { stopping_ = true; });
    // The socket's end does not show the driver's death if the driver has forked.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
  }

  [[noreturn]] void run() {
    try {
      while (!stopping_ && (!dismissed_ || !supervisor_ || supervisor_->has_used_workers())) {
        loop_.turn(60);
        controller_.flush();
      }
    } catch (const std::exception& error) {
      controller_.send(AgentFailed{error.what()});
    }
    kill_descendants();
    if (!scratch_.empty()) remove_tree(scratch_);
    // An inspection may be under way, and is not worth waiting for.
    std::_Exit(0);
  }

 private:
  void on_message(Message message) {
    if (auto* setup = std::get_if<Setup>(&message)) {
      require(setup->release == STRETTO_VERSION,
              "The driver is Stretto {} and the agent is {}. Reinstall the package.",
              setup->release, STRETTO_VERSION);
      scratch_ = setup->scratch;
      supervisor_.emplace(loop_, controller_, std::move(*setup));
    }
    if (!supervisor_) return;
    Supervisor& supervisor = *supervisor_;
    std::visit(Overloaded{
                   [&](Launch& launch) { supervisor.launch(std::move(launch)); },
                   [&](Reply& reply) { supervisor.pass_on(reply.attempt, message); },
                   [&](Rendezvous& meeting) { supervisor.pass_on(meeting.attempt, message); },
                   [&](Lent& lent) { supervisor.pass_on(lent.attempt, message); },
                   [&](Kill& kill) { supervisor.kill(kill.attempt); },
                   [&](Inspect& request) { supervisor.inspect(request); },
                   [&](Dismiss&) {
                     supervisor.dismiss_used_workers();
                     dismissed_ = true;
                   },
                   [](auto&) {},
               },
               message);
  }

  EventLoop loop_;
  Channel controller_;
  std::optional<Supervisor> supervisor_;
  std::string scratch_;
  bool dismissed_ = false;
  bool stopping_ = false;
};

// Each worker takes three descriptors, and 1,024 is a common default.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace stretto

int main() try {
  struct stat parent{};
  if (fstat(stretto::kParentSocketFd, &parent) != 0 || !S_ISSOCK(parent.st_mode)) {
    std::fputs("Stretto starts this program itself; it is not for running by hand.\n", stderr);
    return 2;
  }
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  stretto::raise_descriptor_limit();
  stretto::Agent().run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "stretto-agent: %s\n", error.what());
  return 1;
}
