#include "fleet/helper_launcher.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/codec.h"
#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "wire/messages.h"

namespace stretto {
namespace {

// A helper that takes longer has hung. Ray itself tries for about two minutes to reach a cluster.
constexpr int kHelperAnswerSeconds = 300;

// Answered by LauncherStatus.
struct Question {
  std::optional<AgentConnectInfo> connect_info;
  Demand demand;
};

void send_packet(int socket, const auto& record) {
  std::string bytes;
  Encoder(bytes).put(record);
  send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

// None once the other side has gone.
template <typename Record>
std::optional<Record> receive_packet(int socket) {
  ssize_t size = 0;
  do {
    size = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (size < 0 && errno == EINTR);
  if (size <= 0) return std::nullopt;
  std::string bytes(static_cast<std::size_t>(size), '\0');
  recv(socket, bytes.data(), bytes.size(), 0);
  return decode<Record>(bytes);
}

class HelperLauncher final : public Launcher {
 public:
  explicit HelperLauncher(std::vector<std::string> command) : command_(std::move(command)) {}

  void start(const AgentConnectInfo& connect_info) override {
    FdPair link = make_socket_pair(SOCK_SEQPACKET);
    output_ = file_holding("");
    pid_ = spawn({.command = command_,
                  .environment = current_environment(),
                  .descriptors = {{output_.get(), STDOUT_FILENO},
                                  {output_.get(), STDERR_FILENO},
                                  {link.theirs.get(), kParentSocketFd}},
                  .new_session = true});
    link.theirs.close();
    socket_ = std::move(link.ours);
    fcntl(socket_.get(), F_SETFL, 0);
    const timeval limit{kHelperAnswerSeconds, 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    connect_info_ = connect_info;
  }

  LauncherStatus poll(const Demand& demand) override {
    return ask({std::exchange(connect_info_, std::nullopt), demand});
  }

  void stop() override {
    socket_.close();
    if (pid_ != 0) waitpid(pid_, nullptr, 0);
  }

 private:
  LauncherStatus ask(const Question& question) {
    send_packet(socket_.get(), question);
    if (auto answer = receive_packet<LauncherStatus>(socket_.get())) return *std::move(answer);
    kill(pid_, SIGKILL);
    LauncherStatus none{.over = true};
    keep_tail(none.said, read_file(format("/proc/self/fd/{}", output_.get())).value_or(""));
    return none;
  }

  std::vector<std::string> command_;
  // It goes with the first question.
  std::optional<AgentConnectInfo> connect_info_;
  pid_t pid_ = 0;
  Fd socket_;
  Fd output_;
};

}  // namespace

std::shared_ptr<Launcher> make_helper_launcher(std::vector<std::string> command) {
  return std::make_shared<HelperLauncher>(std::move(command));
}

void serve_launcher(Launcher& launcher) {
  while (const auto question = receive_packet<Question>(kParentSocketFd)) {
    if (question->connect_info) launcher.start(*question->connect_info);
    send_packet(kParentSocketFd, launcher.poll(question->demand));
  }
  launcher.stop();
}

}  // namespace stretto
