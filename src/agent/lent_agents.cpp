#include "agent/lent_agents.h"

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {

std::string LentAgents::folder_of(AttemptId attempt) const {
  return format("{}/loan-{}-{}", setup_.scratch, index_of(attempt.trial), attempt.number);
}

void LentAgents::start(StartAgent order) {
  end(order.attempt);
  const std::string folder = folder_of(order.attempt);
  make_directories(folder);
  std::vector<std::string> command = std::move(order.arguments);
  command.emplace(command.begin(), kOwnExecutable);
  command.push_back(setup_.worker_command.at(0));
  const Fd secret = file_holding(order.secret + "\n");
  running_[order.attempt] = spawn(
      {command,
       environment_.for_another_agent(
           {"CUDA_VISIBLE_DEVICES=" + join(order.gpu_names, ","),
            "STRETTO_OUTER_OBJECTS=" + descriptor_path(own_pid(), kObjectsFd), "TMPDIR=" + folder}),
       {{secret.get(), kStdinFd}}});
}

void LentAgents::end(AttemptId attempt) {
  // This agent's heartbeats wait meanwhile.
  constexpr double kMostSeconds = 3;
  const auto found = running_.extract(attempt);
  if (!found) return;
  const auto is_agent = [&](const ProcessInfo& it) {
    return it.pid == found.mapped() && it.parent == own_pid();
  };
  const std::vector<ProcessInfo> processes = ProcessTable().trees(is_agent);
  kill_trees(is_agent, kMostSeconds);
  for (const ProcessInfo& process : processes) reap_child(process.pid);
  remove_tree(folder_of(attempt));
}

}  // namespace stretto
