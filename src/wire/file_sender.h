#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "wire/channel.h"

namespace stretto {

// Sends files over a channel, a chunk at a time as it has room. A message about an attempt waits
// for that attempt's files, and a Launch for the run's too; all others pass them.
class FileSender {
 public:
  using Owner = std::optional<AttemptId>;

  explicit FileSender(Channel& channel) : channel_(channel) {}

  void send(Message message);
  // A file or a folder, which arrives as `name`. It is read only when its turn comes.
  void send_tree(Owner owner, std::string source, std::string name);
  // What has been written to this range of the shared memory.
  void send_memory(int fd, std::uint64_t start, std::uint64_t end);
  // Runs once all that is queued for the attempt has been read.
  void then(AttemptId attempt, std::function<void()> action);
  // Flushes the channel. Returns true if more could be sent at once.
  bool pump();
  bool busy() const { return !jobs_.empty(); }

 private:
  struct Job {
    Owner owner;
    // Returns true when it is done.
    std::function<bool()> step;
  };

  void enqueue(Owner owner, std::function<bool()> step);

  Channel& channel_;
  std::deque<Job> jobs_;
  std::map<Owner, std::size_t> queued_;
};

// Writes a chunk below `root`, or into `memory_fd`. Throws an Error of kind `corrupt` for a path
// that leads elsewhere.
void store_chunk(const FileChunk& chunk, const std::string& root, int memory_fd = -1);

// Below an agent's scratch: its stand-in for the run's folder, and where an attempt's
// checkpoint is sent to.
constexpr std::string_view kMirrorName = "run";
std::string resume_folder_name(AttemptId attempt);

}  // namespace stretto
