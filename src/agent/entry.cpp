#include "agent/entry.h"

#include <array>
#include <cstdio>
#include <system_error>
#include <thread>

#include "agent/agent.h"
#include "core/error.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/network.h"
#include "os/process.h"
#include "os/shared_memory.h"
#include "program/runner.h"

namespace stretto {
namespace {

constexpr double kDialSeconds = 2;
constexpr double kFirstJoinSeconds = 120;
constexpr double kRejoinSeconds = 3600;
constexpr int kMostCrashes = 5;

// Keeps an agent connected: when one loses its controller or crashes, another takes its place.
class Keeper {
 public:
  Keeper(const std::vector<std::string>& arguments, std::string secret)
      : addresses_(split(arguments.at(0), ',')),
        port_(static_cast<std::uint16_t>(std::stoul(arguments.at(1)))),
        name_(arguments.size() > 2 ? arguments[2]
                                   : get_env("SLURMD_NODENAME").value_or(host_name())),
        python_(arguments.size() > 3 ? arguments[3] : ""),
        secret_(std::move(secret)) {}

  int run() {
    adopt_orphans();
    signal_at_parents_death(Signal::terminate);
    ignore_signal(Signal::user1);
    double deadline = steady_now() + kFirstJoinSeconds;
    for (int crashes = 0; crashes < kMostCrashes;) {
      const auto status = serve_once();
      if (!status) {
        if (turned_away_ && has_joined_) return 0;
        if (turned_away_ || steady_now() > deadline)
          fail(ErrorKind::system, "{} could not join the run: {}.", name_, trouble_);
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
      } else if (*status == 0) {
        return 0;
      } else {
        crashes += exit_code(*status) == kControllerLost ? 0 : 1;
        deadline = steady_now() + kRejoinSeconds;
      }
    }
    fail(ErrorKind::system, "The agent on {} has crashed {} times.", name_, kMostCrashes);
  }

 private:
  // Returns the agent's wait status, or none if no address led to the controller.
  std::optional<int> serve_once() {
    turned_away_ = true;
    std::vector<std::string> troubles;
    for (const std::string& address : std::vector(addresses_)) {
      try {
        std::error_code error;
        Fd socket = dial(address, port_, kDialSeconds, error);
        if (!socket) fail_to_reach(error);
        TlsSession tls = shake_hands(socket.get());
        addresses_ = {address};
        has_joined_ = true;
        return serve(std::move(socket), std::move(tls));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::corrupt) throw;
        troubles.push_back(format("at {}, {}", host_and_port(address, port_), error.what()));
      }
    }
    trouble_ = join(troubles, "; ");
    return std::nullopt;
  }

  [[noreturn]] void fail_to_reach(std::error_code cause) {
    if (cause != std::errc::connection_refused) turned_away_ = false;
    fail(ErrorKind::corrupt, "{}", cause.message());
  }

  TlsSession shake_hands(int socket) {
    TlsSession tls(TlsSession::Role::client, secret_);
    for (std::string received; true;) {
      std::string answer;
      const auto release = tls.shake_hands(std::exchange(received, {}), answer);
      send_some(socket, answer);
      if (release) {
        require(*release == STRETTO_VERSION,
                "The driver has Stretto {}, and {} has {}. Install the same release on both.",
                *release, name_, STRETTO_VERSION);
        return tls;
      }
      if (!wait_readable(socket, kDialSeconds))
        fail_to_reach(std::make_error_code(std::errc::timed_out));
      if (read_some(socket, received) == ReadResult::closed)
        fail(ErrorKind::corrupt, "the connection was closed");
    }
  }

  int serve(Fd socket, TlsSession tls) const {
    const std::string scratch = make_scratch_directory();
    const Pid agent = fork_process();
    if (agent < 0) fail_system("start the agent");
    if (agent == 0) {
      Fd moved = duplicate(socket.get(), kObjectsFd + 1);
      socket.close();
      Fd objects = create_shared_memory();
      duplicate_onto(objects.get(), kObjectsFd);
      if (objects.get() == kObjectsFd) objects.release();
      objects.close();
      Agent(std::move(moved), RemoteStart{std::move(tls), name_, python_, scratch}).run();
    }
    socket.close();
    const int status = wait_for_child(agent);
    kill_descendants();
    remove_tree(scratch);
    return status;
  }

  std::vector<std::string> addresses_;
  std::uint16_t port_;
  std::string name_;
  std::string python_;
  std::string secret_;
  bool has_joined_ = false;
  // In the latest try, every address answered, and none was the controller.
  bool turned_away_ = false;
  std::string trouble_;
};

std::string read_secret() {
  std::array<char, 256> line{};
  require(std::fgets(line.data(), line.size(), stdin) != nullptr,
          "The run's secret did not come on standard input.");
  const std::string secret = line.data();
  return secret.substr(0, secret.find('\n'));
}

}  // namespace

int agent_main(const std::vector<std::string>& arguments) try {
  raise_descriptor_limit();
  if (arguments.size() == 1 && arguments[0] == kWorkerFlag) serve_programs();
  if (arguments.size() >= 2) return Keeper(arguments, read_secret()).run();
  if (!is_socket(kParentSocketFd)) {
    std::fputs("Stretto starts this program itself; it is not for running by hand.\n", stderr);
    return 2;
  }
  Agent(Fd(kParentSocketFd), std::nullopt).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "stretto-agent: %s\n", error.what());
  return 1;
}

}  // namespace stretto
