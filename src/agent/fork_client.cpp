#include "agent/fork_client.h"

#include "core/bytes.h"
#include "core/text.h"
#include "os/process.h"
#include "wire/messages.h"
#include "wire/nested_server.h"

namespace stretto {

ForkClient::ForkClient(EventLoop& loop, const std::vector<std::string>& command,
                       const std::vector<std::string>& environment, Handlers handlers)
    : handlers_(std::move(handlers)) {
  FdPair link = make_socket_pair(SocketKind::packets);
  FdPair output = make_output_pipe();
  if (command.at(0) == kNestedServer) {
    request_nested_server(command, environment, std::move(link.theirs), std::move(output.theirs));
  } else {
    pid_ = spawn({command,
                  environment,
                  {{output.theirs.get(), kStdoutFd},
                   {output.theirs.get(), kStderrFd},
                   {link.theirs.get(), kParentSocketFd},
                   {kObjectsFd, kObjectsFd}}});
  }
  make_non_blocking(link.ours.get());
  link_ = std::make_unique<FdReader>(
      loop, std::move(link.ours), [this](std::string& bytes) { on_news(bytes); },
      handlers_.on_lost);
  output_ = std::make_unique<FdReader>(loop, std::move(output.ours), [this](std::string& bytes) {
    keep_tail(last_output_, std::exchange(bytes, {}));
  });
}

int ForkClient::reap() { return status_.value_or(kill_descendants(pid_)); }

void ForkClient::request_fork() {
  FdPair socket = make_socket_pair(SocketKind::stream);
  FdPair out = make_output_pipe();
  FdPair err = make_output_pipe();
  send_fork_request(link_->fd(),
                    {std::move(socket.theirs), std::move(out.theirs), std::move(err.theirs)});
  requested_.push_back({std::move(socket.ours), std::move(out.ours), std::move(err.ours)});
}

std::string ForkClient::last_output() {
  output_->drain();
  return last_output_;
}

// Each read gives one packet.
void ForkClient::on_news(std::string& bytes) {
  const std::string packet = std::exchange(bytes, {});
  if (packet.size() != sizeof(ForkNews)) return;
  const auto news = read_raw<ForkNews>(packet);
  is_importing_ = news.kind == ForkNews::Kind::importing;
  if (is_importing_) return;
  if (news.kind == ForkNews::Kind::ready) {
    ready_ = true;
    pid_ = news.pid;
    handlers_.on_ready();
  } else if (news.kind == ForkNews::Kind::exited) {
    handlers_.on_exited(news.pid, news.status);
  } else if (news.kind == ForkNews::Kind::nested) {
    handlers_.on_nested(news.pid, news.status);
  } else if (news.kind == ForkNews::Kind::lost) {
    status_ = news.status;
  } else {
    WorkerEnds ends = std::move(requested_.front());
    requested_.pop_front();
    news.kind == ForkNews::Kind::forked ? handlers_.on_forked(news.pid, std::move(ends))
                                        : handlers_.on_refused(news.status);
  }
}

}  // namespace stretto
