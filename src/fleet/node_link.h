#pragma once

#include <optional>
#include <set>
#include <string>

#include "wire/file_sender.h"

namespace stretto {

// The connection to an agent on another machine. Before a launch, it sends what the node lacks.
class NodeLink {
 public:
  NodeLink(EventLoop& loop, Fd socket, TlsSession tls, Channel::OnMessage on_message,
           FdReader::OnClose on_close, std::string folder, int objects_fd);

  void send(Message message);
  // Sends the checkpoint, unless another rank has asked for it already, and then the answer.
  void answer(const FetchWhole& asked, const std::string& trial_path);
  // Returns true if more could be sent at once.
  bool flush() { return files_.pump(); }
  bool has_unsent_files() const { return files_.busy(); }
  void drain() { channel_.drain(); }

  // These are known once it has said Hello.
  std::string name;
  NodeSpec spec;
  std::vector<OccupiedGpu> occupied_gpus;
  bool shares_storage = false;

  bool ready = false;
  // Set once the engine knows of it.
  std::optional<NodeId> node;
  double last_heard = 0;
  // This many of its messages are file chunks that are being written, or wait behind such.
  std::size_t held_messages = 0;

 private:
  void send_new_objects();
  void send_checkpoint(const Launch& launch);

  Channel channel_;
  FileSender files_{channel_};
  std::string folder_;
  int objects_fd_;
  std::uint64_t memory_sent_ = 0;
  std::set<std::string> files_sent_;
  // The name under which each trial's latest fetched checkpoint has arrived.
  std::map<TrialId, std::string> fetched_;
};

}  // namespace stretto
