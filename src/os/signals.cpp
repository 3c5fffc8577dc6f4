#include "os/signals.h"

#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "core/text.h"

namespace stretto {
namespace {

// A signal handler can reach nothing but globals.
volatile std::sig_atomic_t interrupted = 0;
int child_event_fd = -1;
struct sigaction earlier_child_action{};

void on_interrupt(int signal) {
  interrupted = 1;
  if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);
}

void on_child_signal(int /*signal*/) {
  const int saved = errno;
  eventfd_write(child_event_fd, 1);
  errno = saved;
}

void change_mask(int how, Signal signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal_number(signal));
  sigprocmask(how, &signals, nullptr);
}

}  // namespace

int signal_number(Signal signal) {
  // These are in the order of the enum.
  constexpr std::array kNumbers = {SIGHUP,  SIGKILL, SIGTERM, SIGCONT, SIGUSR1,
                                   SIGPIPE, SIGURG,  SIGSTOP, SIGINT};
  return kNumbers.at(static_cast<std::size_t>(signal));
}

std::string signal_name(int number) {
  constexpr std::array<std::pair<int, const char*>, 16> kNames = {{
      {SIGHUP, "HUP"},
      {SIGINT, "INT"},
      {SIGQUIT, "QUIT"},
      {SIGILL, "ILL"},
      {SIGTRAP, "TRAP"},
      {SIGABRT, "ABRT"},
      {SIGBUS, "BUS"},
      {SIGFPE, "FPE"},
      {SIGKILL, "KILL"},
      {SIGUSR1, "USR1"},
      {SIGSEGV, "SEGV"},
      {SIGUSR2, "USR2"},
      {SIGPIPE, "PIPE"},
      {SIGALRM, "ALRM"},
      {SIGTERM, "TERM"},
      {SIGXCPU, "XCPU"},
  }};
  for (const auto& [known, name] : kNames) {
    if (known == number) return format("SIG{}", name);
  }
  return format("signal {}", number);
}

bool send_signal(Pid process, Signal signal) { return kill(process, signal_number(signal)) == 0; }
void send_signal_to_group(Pid leader, Signal signal) { kill(-leader, signal_number(signal)); }
void ignore_signal(Signal signal) { std::signal(signal_number(signal), SIG_IGN); }
void block_signal(Signal signal) { change_mask(SIG_BLOCK, signal); }
void unblock_signal(Signal signal) { change_mask(SIG_UNBLOCK, signal); }

bool is_pending(Signal signal) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, signal_number(signal)) == 1;
}

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGHUP}) {
    // Under nohup it stays ignored.
    if (std::signal(signal, on_interrupt) == SIG_IGN && signal == SIGHUP)
      std::signal(signal, SIG_IGN);
  }
}

bool was_interrupted() { return interrupted != 0; }

ChildEvents::ChildEvents() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  child_event_fd = fd_.get();
  struct sigaction action{};
  action.sa_handler = on_child_signal;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, &earlier_child_action);
}

ChildEvents::~ChildEvents() { sigaction(SIGCHLD, &earlier_child_action, nullptr); }

void ChildEvents::clear() const {
  eventfd_t count = 0;
  eventfd_read(fd_.get(), &count);
}

}  // namespace stretto
