#include "os/event_loop.h"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>

#include "os/clock.h"
#include "os/spin_wait.h"

namespace stretto {
namespace {

namespace asio = boost::asio;
using Descriptor = asio::posix::stream_descriptor;
using boost::system::error_code;

// In one turn, so that a descriptor that is always ready cannot starve the caller.
constexpr int kMostHandlers = 256;
constexpr int kTurnsBetweenLooks = 8;

std::chrono::nanoseconds to_duration(double seconds) {
  return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::list<asio::signal_set> signals;
  SpinWait spin_wait;
  bool last_wait_was_short = false;
  int looks_to_skip = 0;

  bool run_one_for(double seconds) {
    const double start = steady_now();
    const bool ran =
        (last_wait_was_short && spin_wait.keep([this] { return context.poll_one() > 0; })) ||
        context.run_one_for(to_duration(seconds)) > 0;
    last_wait_was_short = steady_now() - start < SpinWait::kSeconds;
    return ran;
  }

  // In a quick exchange with one peer, a look for more would only hold up each answer.
  bool expects_no_more() {
    looks_to_skip = last_wait_was_short ? std::max(looks_to_skip - 1, 0) : 0;
    return looks_to_skip > 0;
  }

  void run_the_rest() {
    int count = 0;
    while (count < kMostHandlers && context.poll_one() > 0) ++count;
    looks_to_skip = count == 0 ? kTurnsBetweenLooks : 0;
  }
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::turn(double seconds) {
  if (seconds > 0 && (!state_->run_one_for(seconds) || state_->expects_no_more())) return;
  state_->run_the_rest();
}

void EventLoop::post(Handler handler) { asio::post(state_->context, std::move(handler)); }

void EventLoop::after(double seconds, Handler handler) {
  auto timer = std::make_shared<asio::steady_timer>(state_->context, to_duration(seconds));
  timer->async_wait([timer, handler = std::move(handler)](error_code) { handler(); });
}

void EventLoop::on_signal(Signal signal, Handler handler) {
  state_->signals.emplace_back(state_->context, signal_number(signal))
      .async_wait([handler = std::move(handler)](error_code, int) { handler(); });
}

struct EventLoop::Watch::State : std::enable_shared_from_this<State> {
  State(asio::io_context& context, int fd) : descriptor(context, fd) {}

  void wait(Descriptor::wait_type type, Handler handler) {
    descriptor.async_wait(type,
                          [watch = weak_from_this(), handler = std::move(handler)](error_code) {
                            if (!watch.expired()) handler();
                          });
  }

  Descriptor descriptor;
};

EventLoop::Watch::Watch(EventLoop& loop, int fd)
    : state_(std::make_shared<State>(loop.state_->context, fd)) {}

EventLoop::Watch::~Watch() { state_->descriptor.release(); }

void EventLoop::Watch::when_readable(Handler handler) {
  state_->wait(Descriptor::wait_read, std::move(handler));
}

void EventLoop::Watch::when_writable(Handler handler) {
  state_->wait(Descriptor::wait_write, std::move(handler));
}

}  // namespace stretto
