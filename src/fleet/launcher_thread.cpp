#include "fleet/launcher_thread.h"

#include "os/clock.h"

namespace stretto {

// If that fails, the agents end by themselves.
LauncherThread::~LauncherThread() {
  thread_.submit([this] { launcher_->stop(); });
}

void LauncherThread::start(std::function<AgentConnectInfo()> connect_info, Demand demand) {
  submit([this, connect_info = std::move(connect_info)] { launcher_->start(connect_info()); },
         std::move(demand));
}

void LauncherThread::ask(Demand demand) {
  if (!answer_.valid()) submit([] {}, std::move(demand));
}

void LauncherThread::submit(std::function<void()> first, Demand demand) {
  const auto call = std::make_shared<std::packaged_task<Answer()>>(
      [this, first = std::move(first), demand = std::move(demand)] {
        first();
        return Answer{steady_now(), launcher_->poll(demand)};
      });
  answer_ = call->get_future();
  thread_.submit([this, call] {
    (*call)();
    loop_.post([] {});
  });
}

std::optional<LauncherThread::Answer> LauncherThread::take_answer() {
  if (!answer_.valid() || answer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return std::nullopt;
  return answer_.get();
}

}  // namespace stretto
