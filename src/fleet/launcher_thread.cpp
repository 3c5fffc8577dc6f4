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
  if (!is_asking_) submit([] {}, std::move(demand));
}

void LauncherThread::submit(std::function<void()> first, Demand demand) {
  is_asking_ = true;
  thread_.submit([this, first = std::move(first), demand = std::move(demand)] {
    try {
      first();
      Answer answer{steady_now(), launcher_->poll(demand)};
      const std::scoped_lock lock(mutex_);
      answer_ = std::move(answer);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
    loop_.post([] {});
  });
}

std::optional<LauncherThread::Answer> LauncherThread::take_answer() {
  if (!is_asking_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  is_asking_ = !answer_;
  return std::exchange(answer_, std::nullopt);
}

}  // namespace stretto
