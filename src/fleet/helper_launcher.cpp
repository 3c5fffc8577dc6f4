#include "fleet/helper_launcher.h"

#include "core/codec.h"
#include "core/text.h"
#include "os/files.h"
#include "os/packets.h"
#include "os/process.h"
#include "wire/messages.h"

namespace stretto {
namespace {

// A helper that takes longer has hung. Ray itself tries for about two minutes to reach a cluster.
constexpr double kHelperAnswerSeconds = 300;

// Answered by LauncherStatus.
struct Question {
  std::optional<AgentConnectInfo> connect_info;
  Demand demand;
};

void send_record(int socket, const auto& record) {
  std::string bytes;
  Encoder(bytes).put(record);
  send_some(socket, bytes);
}

// Returns nothing once the other side has gone.
template <typename Record>
std::optional<Record> receive_record(int socket) {
  const auto bytes = receive_packet(socket);
  return bytes ? std::optional(decode<Record>(*bytes)) : std::nullopt;
}

class HelperLauncher final : public Launcher {
 public:
  explicit HelperLauncher(std::vector<std::string> command) : command_(std::move(command)) {}

  void start(const AgentConnectInfo& connect_info) override {
    FdPair link = make_socket_pair(SocketKind::packets);
    output_ = file_holding("");
    pid_ = spawn({.command = command_,
                  .environment = current_environment(),
                  .descriptors = {{output_.get(), kStdoutFd},
                                  {output_.get(), kStderrFd},
                                  {link.theirs.get(), kParentSocketFd}},
                  .new_session = true});
    link.theirs.close();
    socket_ = std::move(link.ours);
    connect_info_ = connect_info;
  }

  LauncherStatus poll(const Demand& demand) override {
    return ask({std::exchange(connect_info_, std::nullopt), demand});
  }

  void stop() override {
    socket_.close();
    if (pid_ != 0) wait_for_child(pid_);
  }

 private:
  LauncherStatus ask(const Question& question) {
    send_record(socket_.get(), question);
    if (wait_readable(socket_.get(), kHelperAnswerSeconds)) {
      if (auto answer = receive_record<LauncherStatus>(socket_.get())) return *std::move(answer);
    }
    send_signal(pid_, Signal::kill);
    LauncherStatus none{.over = true};
    keep_tail(none.said, read_file(descriptor_path(output_.get())).value_or(""));
    return none;
  }

  std::vector<std::string> command_;
  // It goes with the first question.
  std::optional<AgentConnectInfo> connect_info_;
  Pid pid_ = 0;
  Fd socket_;
  Fd output_;
};

}  // namespace

std::shared_ptr<Launcher> make_helper_launcher(std::vector<std::string> command) {
  return std::make_shared<HelperLauncher>(std::move(command));
}

void serve_launcher(Launcher& launcher) {
  while (const auto question = receive_record<Question>(kParentSocketFd)) {
    if (question->connect_info) launcher.start(*question->connect_info);
    send_record(kParentSocketFd, launcher.poll(question->demand));
  }
  launcher.stop();
}

}  // namespace stretto
