#include "agent/controller_link.h"

#include <algorithm>

#include "core/text.h"
#include "journal/layout.h"
#include "os/files.h"

namespace stretto {

std::string ControllerLink::stand_in_for(std::string folder, std::string scratch) {
  folder_ = std::move(folder);
  scratch_ = std::move(scratch);
  return format("{}/{}", scratch_, kMirrorName);
}

void ControllerLink::localise(Launch& launch) {
  if (folder_.empty()) return;
  launch.trial_path.replace(0, folder_.size(), format("{}/{}", scratch_, kMirrorName));
  if (std::string& path = launch.resume.checkpoint_path; !path.empty())
    path.replace(0, path.rfind('/'), format("{}/{}", scratch_, resume_folder_name(launch.attempt)));
  launch.has_stand_in = true;
  LocalAttempt& local = attempts_[launch.attempt];
  local.trial_path = launch.trial_path;
  local.is_gang = launch.rank.world_size > 0;
  // What is there now has just come from the controller.
  if (++local.processes == 1) local.working_files.take(local.trial_path);
}

void ControllerLink::on_reply(const Reply& reply) {
  const auto found = attempts_.find(reply.attempt);
  if (found == attempts_.end()) return;
  LocalAttempt& local = found->second;
  std::vector<std::uint32_t> savers = local.savers.take();
  if (!reply.checkpoint || savers.empty()) return;
  if (!local.is_gang) savers.clear();
  commit_staging(local.trial_path, reply.attempt.number, savers, *reply.checkpoint);
  const std::string path = format("{}/{}", local.trial_path, checkpoint_name(*reply.checkpoint));
  remove_tree(std::exchange(local.newest_checkpoint, path));
}

void ControllerLink::queue(Message message) {
  if (!attempts_.empty()) {
    if (const auto* sent = std::get_if<ReportMessage>(&message); sent != nullptr && sent->staged) {
      send_staged(*sent);
    } else if (const auto* last = std::get_if<FinalCheckpoint>(&message)) {
      send_staged({.attempt = last->attempt, .staged = true});
    } else if (const auto* added = std::get_if<AddRanks>(&message)) {
      attempts_.at(added->attempt).processes += added->world_size - 1;
    } else if (const auto* ended = std::get_if<Ended>(&message)) {
      if (--attempts_.at(ended->attempt).processes == 0) send_leftovers(ended->attempt);
    }
  }
  files_.send(std::move(message));
}

// The trial's other files go along, so that they outlive the node as its checkpoint does.
void ControllerLink::send_staged(const ReportMessage& sent) {
  const AttemptId attempt = sent.attempt;
  LocalAttempt& local = attempts_.at(attempt);
  const auto send_tree = [&](const std::string& name) {
    files_.send_tree(attempt, format("{}/{}", local.trial_path, name), name);
  };
  local.savers.add(sent);
  std::string name = staging_name(attempt.number);
  if (local.is_gang) append(name, "/{}", sent.rank);
  files_.send(FileChunk{attempt, FileChunk::Kind::removal, name});
  send_tree(name);
  local.working_files.leave_out(sent.copied_from.substr(sent.copied_from.find(':') + 1));
  std::ranges::for_each(send_removals(attempt), send_tree);
}

std::vector<std::string> ControllerLink::send_removals(AttemptId attempt) {
  LocalAttempt& local = attempts_.at(attempt);
  auto [written, removed] = local.working_files.take(local.trial_path);
  for (std::string& name : removed)
    files_.send(FileChunk{attempt, FileChunk::Kind::removal, std::move(name)});
  return written;
}

// Whatever the trial has put into its folder itself.
void ControllerLink::send_leftovers(AttemptId attempt) {
  send_removals(attempt);
  const std::string folder = attempts_.extract(attempt).mapped().trial_path;
  std::vector<std::string> done = {format("{}/{}", scratch_, resume_folder_name(attempt))};
  for (const std::string& name : list_directory(folder)) {
    const std::string path = format("{}/{}", folder, name);
    if (path == journal_directory(folder)) continue;
    done.push_back(path);
    if (!is_staging_name(name) && !is_checkpoint_name(name)) files_.send_tree(attempt, path, name);
  }
  files_.then(attempt, [done] { std::ranges::for_each(done, remove_tree); });
}

}  // namespace stretto
