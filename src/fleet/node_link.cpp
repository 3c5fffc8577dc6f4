#include "fleet/node_link.h"

#include "core/text.h"
#include "journal/layout.h"
#include "os/file_parts.h"
#include "os/files.h"

namespace stretto {

NodeLink::NodeLink(EventLoop& loop, Fd socket, TlsSession tls, Channel::OnMessage on_message,
                   FdReader::OnClose on_close, std::string folder, int objects_fd)
    : channel_(loop, std::move(socket), std::move(on_message), std::move(on_close), std::move(tls)),
      folder_(std::move(folder)),
      objects_fd_(objects_fd) {}

void NodeLink::send(Message message) {
  const auto* launch = std::get_if<Launch>(&message);
  if (launch != nullptr || std::holds_alternative<Setup>(message)) send_new_objects();
  if (launch != nullptr && !shares_storage && launch->rank.local_index == 0) {
    send_checkpoint(*launch);
    const std::string working =
        format("{}/{}", launch->trial_path, working_name(launch->rank.index));
    files_.send_tree(launch->attempt, working,
                     format("{}{}", kMirrorName, working.substr(folder_.size())));
  }
  files_.send(std::move(message));
}

void NodeLink::answer(const FetchWhole& asked, const std::string& trial_path) {
  const std::string checkpoint = checkpoint_name(asked.checkpoint);
  const std::string arrives_as = format("{}/{}", resume_folder_name(asked.attempt), checkpoint);
  const std::string earlier = std::exchange(fetched_[asked.attempt.trial], arrives_as);
  if (earlier != arrives_as) {
    if (!earlier.empty()) files_.send(FileChunk{asked.attempt, FileChunk::Kind::removal, earlier});
    files_.send_tree(asked.attempt, format("{}/{}", trial_path, checkpoint), arrives_as);
  }
  files_.send(FetchWhole{asked.attempt, asked.checkpoint, arrives_as});
}

// Both kinds are only ever added to, so each travels once.
void NodeLink::send_new_objects() {
  if (const std::uint64_t size = open_file_size(objects_fd_); size > memory_sent_) {
    files_.send_memory(objects_fd_, std::exchange(memory_sent_, size), size);
  }
  if (shares_storage) return;
  const std::string objects = objects_directory(folder_);
  for (const std::string& file : list_directory(objects)) {
    if (file.ends_with(".new") || !files_sent_.insert(file).second) continue;
    files_.send_tree(std::nullopt, format("{}/{}", objects, file),
                     format("{}/{}", objects_directory(std::string(kMirrorName)), file));
  }
}

void NodeLink::send_checkpoint(const Launch& launch) {
  const std::string& path = launch.resume.checkpoint_path;
  if (path.empty()) return;
  files_.send_tree(launch.attempt, path,
                   resume_folder_name(launch.attempt) + path.substr(path.rfind('/')));
}

}  // namespace stretto
