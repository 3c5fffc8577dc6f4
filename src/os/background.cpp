#include "os/background.h"

namespace stretto {

void Background::submit(std::function<Answer()> job) {
  ++unanswered_;
  thread_.submit([this, job = std::move(job)] {
    if (closing_) return;
    Answer answer;
    try {
      answer = job();
    } catch (...) {
      answer = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
    }
    loop_.post([this, answer = std::move(answer)] { answers_.push_back(answer); });
  });
}

void Background::deliver() {
  while (!answers_.empty()) {
    const Answer answer = std::move(answers_.front());
    answers_.pop_front();
    --unanswered_;
    if (answer) answer();
  }
}

}  // namespace stretto
