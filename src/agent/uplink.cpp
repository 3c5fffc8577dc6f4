#include "agent/uplink.h"

#include <algorithm>

#include "core/text.h"
#include "journal/layout.h"
#include "os/files.h"

namespace stretto {

std::string Uplink::stand_in_for(std::string folder, std::string scratch) {
  folder_ = std::move(folder);
  scratch_ = std::move(scratch);
  return text("{}/{}", scratch_, kMirrorName);
}

void Uplink::localise(Launch& launch) {
  if (folder_.empty()) return;
  launch.trial_path.replace(0, folder_.size(), text("{}/{}", scratch_, kMirrorName));
  if (std::string& path = launch.resume.checkpoint_path; !path.empty())
    path.replace(0, path.rfind('/'), text("{}/{}", scratch_, resume_folder_name(launch.attempt)));
  Guest& guest = guests_[launch.attempt];
  guest.trial_path = launch.trial_path;
  guest.is_gang = launch.rank.world_size > 0;
  ++guest.processes;
}

void Uplink::on_reply(const Reply& reply) {
  const auto found = guests_.find(reply.attempt);
  if (found == guests_.end()) return;
  Guest& guest = found->second;
  std::vector<std::uint32_t> savers = std::exchange(guest.savers, {});
  if (!reply.checkpoint || savers.empty()) return;
  std::ranges::sort(savers);
  if (!guest.is_gang) savers.clear();
  commit_staging(guest.trial_path, reply.attempt.number, savers, *reply.checkpoint);
  const std::string path = text("{}/{}", guest.trial_path, checkpoint_name(*reply.checkpoint));
  remove_tree(std::exchange(guest.newest_checkpoint, path));
}

void Uplink::queue(Message message) {
  if (!guests_.empty()) {
    if (const auto* report = std::get_if<Report>(&message); report != nullptr && report->staged) {
      send_staged(report->attempt, report->rank);
    } else if (const auto* last = std::get_if<FinalCheckpoint>(&message)) {
      send_staged(last->attempt, 0);
    } else if (const auto* ended = std::get_if<Ended>(&message)) {
      if (--guests_.at(ended->attempt).processes == 0) send_leftovers(ended->attempt);
    }
  }
  courier_.send(std::move(message));
}

void Uplink::send_staged(AttemptId attempt, std::uint32_t rank) {
  Guest& guest = guests_.at(attempt);
  guest.savers.push_back(rank);
  std::string name = staging_name(attempt.number);
  if (guest.is_gang) append(name, "/{}", rank);
  courier_.send(Piece{attempt, Piece::Kind::removal, name});
  courier_.send_tree(attempt, text("{}/{}", guest.trial_path, name), name);
}

// Whatever the trial has put into its folder itself.
void Uplink::send_leftovers(AttemptId attempt) {
  const std::string folder = guests_.extract(attempt).mapped().trial_path;
  std::vector<std::string> done = {text("{}/{}", scratch_, resume_folder_name(attempt))};
  for (const std::string& name : list_directory(folder)) {
    const std::string path = text("{}/{}", folder, name);
    if (path == journal_directory(folder)) continue;
    done.push_back(path);
    if (!is_staging_name(name) && !is_checkpoint_name(name))
      courier_.send_tree(attempt, path, name);
  }
  courier_.then(attempt, [done] { std::ranges::for_each(done, remove_tree); });
}

}  // namespace stretto
