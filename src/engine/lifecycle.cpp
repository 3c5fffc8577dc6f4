#include "engine/lifecycle.h"

#include <algorithm>

#include "core/error.h"

namespace stretto {
namespace {

constexpr std::array kStateNames = {"placed",     "fetching",  "starting",  "running",
                                    "judging",    "stopping",  "pausing",   "resizing",
                                    "suspending", "suspended", "releasing", "ended"};
constexpr std::array kEventNames = {"fetch", "launch", "start",   "report", "proceed", "stop",
                                    "pause", "resize", "suspend", "wait",   "kill",    "end"};

const char* word_for(AttemptState state) { return kStateNames.at(static_cast<std::size_t>(state)); }
const char* word_for(AttemptEvent event) { return kEventNames.at(static_cast<std::size_t>(event)); }

struct Transition {
  AttemptState from;
  AttemptEvent event;
  AttemptState to;
};

// A kill changes no state, because reports that are already on their way still count.
constexpr auto kAttemptTransitions = [] {
  using enum AttemptState;
  using enum AttemptEvent;
  // clang-format off
  return std::to_array<Transition>({
      // The commonest come first, since the table is searched in order.
      {running,  report,  judging},
      {judging,  proceed, running},
      {judging,  stop,    stopping},
      {judging,  pause,   pausing},
      {running,  resize,  resizing},

      {placed,   launch,  starting},
      {placed,   fetch,   fetching},
      {fetching, launch,  starting},
      {starting, start,   running},
      {starting, report,  judging},

      {fetching, kill,    fetching},
      {starting, kill,    starting},
      {running,  kill,    running},
      {judging,  kill,    judging},
      {stopping, kill,    stopping},
      {pausing,  kill,    pausing},
      {resizing, kill,    resizing},

      {fetching, end,     ended},
      {starting, end,     ended},
      {running,  end,     ended},
      {stopping, end,     ended},
      {pausing,  end,     ended},
      {resizing, end,     ended},

      {judging,    suspend, suspending},
      {suspending, wait,    suspended},
      {suspended,  proceed, running},
      {suspended,  pause,   releasing},
      // In these two, an agent has refused.
      {suspending, proceed, running},
      {suspending, pause,   pausing},
      {suspending, kill,    suspending},
      {suspended,  kill,    suspended},
      {releasing,  kill,    releasing},
      {suspending, end,     ended},
      {suspended,  end,     ended},
      {releasing,  end,     ended},
  });
  // clang-format on
}();

}  // namespace

void Lifecycle::apply(AttemptEvent event, double now) {
  const auto* found = std::ranges::find_if(kAttemptTransitions, [&](const Transition& it) {
    return it.from == state_ && it.event == event;
  });
  if (found != kAttemptTransitions.end()) {
    state_ = found->to;
    history_[steps_++ % history_.size()] = {now, event, state_};
    return;
  }
  std::string history = steps_ > history_.size() ? "..." : word_for(AttemptState::placed);
  for (auto at = steps_ - std::min<std::uint64_t>(steps_, history_.size()); at < steps_; ++at) {
    const Step& step = history_[at % history_.size()];
    append(history, ", {} -> {} ({:.3f} s ago)", word_for(step.event), word_for(step.to),
           now - step.time);
  }
  fail(ErrorKind::internal, "Attempt {} of trial {} cannot {} while it is {}. Its history: {}.",
       id_.number, index_of(id_.trial), word_for(event), word_for(state_), history);
}

}  // namespace stretto
