#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/changed_files.h"
#include "wire/file_sender.h"
#include "wire/savers.h"

namespace stretto {

// An agent's way to its controller. On a node that does not see the run's folder, trials
// work in a stand-in below the scratch folder, and this sends on what they save there.
class ControllerLink {
 public:
  explicit ControllerLink(Channel& channel) : channel_(channel), files_(channel) {}

  // Returns the stand-in's path.
  std::string stand_in_for(std::string folder, std::string scratch);
  // Points the launch's paths at the stand-in.
  void localise(Launch& launch);
  // Gives the stand-in's copy of a checkpoint the name that the controller has given its own.
  void on_reply(const Reply& reply);

  void queue(Message message);
  std::size_t backlog() const { return channel_.backlog(); }
  // Returns true if more could be sent at once.
  bool flush() { return files_.pump(); }

 private:
  struct LocalAttempt {
    std::string trial_path;
    bool is_gang = false;
    std::uint32_t processes = 0;
    // Those of the report under way.
    Savers savers;
    std::string newest_checkpoint;
    ChangedFiles working_files;
  };

  void send_staged(const ReportMessage& sent);
  // Returns the names of those that have been written to.
  std::vector<std::string> send_removals(AttemptId attempt);
  void send_leftovers(AttemptId attempt);

  Channel& channel_;
  FileSender files_;
  std::string folder_;
  std::string scratch_;
  std::map<AttemptId, LocalAttempt> attempts_;
};

}  // namespace stretto
