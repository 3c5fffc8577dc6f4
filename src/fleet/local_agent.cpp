#include "fleet/local_agent.h"

#include "os/files.h"
#include "os/process.h"

namespace stretto {

LocalAgent::LocalAgent(EventLoop& loop, const std::vector<std::string>& command, Setup setup,
                       int objects_fd, Channel::OnMessage on_message, FdReader::OnClose on_close) {
  FdPair link = make_socket_pair(SocketKind::stream);
  const Fd nowhere = open_to_append("/dev/null");
  setup.scratch = scratch_ = make_scratch_directory();
  try {
    pid_ = spawn({.command = command,
                  .environment = current_environment(),
                  .descriptors = {{nowhere.get(), kStdoutFd},
                                  {link.theirs.get(), kParentSocketFd},
                                  {objects_fd, kObjectsFd}},
                  .new_session = true});
  } catch (...) {
    remove_tree(scratch_);
    throw;
  }
  channel_ = std::make_unique<Channel>(loop, std::move(link.ours), std::move(on_message),
                                       std::move(on_close));
  channel_->send(std::move(setup));
}

LocalAgent::~LocalAgent() {
  try {
    if (pid_ != 0) stop();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Its socket is closed, so the agent ends by itself.
  }
}

void LocalAgent::dismiss() {
  channel_->send(Dismiss{});
  exits_cleanly_within(pid_, 10);
}

std::string LocalAgent::stop() {
  const Pid pid = std::exchange(pid_, 0);
  channel_.reset();
  // It stays unreaped meanwhile, so that its id, which is also its session's, is not reused.
  send_signal(pid, Signal::terminate);
  if (!exits_cleanly_within(pid, 5)) {
    kill_trees([pid](const ProcessInfo& process) { return process.session == pid; }, 30);
    remove_tree(scratch_);
  }
  const int status = reap_child(pid).value_or(0);
  // An agent that is told to end exits normally.
  return status == 0 ? "was told to end" : describe_exit(status);
}

}  // namespace stretto
