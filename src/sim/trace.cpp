#include "sim/trace.h"

#include <boost/core/type_name.hpp>

#include "core/text.h"
#include "state/run_state.h"

namespace stretto::sim {
namespace {

void add_word(std::string& line, std::string_view word) {
  if (!word.empty()) append(line, " {}", word);
}

template <typename Body>
void append_trial_fields(std::string& line, const Body& body) {
  if constexpr (requires { body.trial; }) append(line, " trial {}", index_of(body.trial));
  if constexpr (requires { body.attempt; }) {
    append(line, " trial {} attempt {}", index_of(body.attempt.trial), body.attempt.number);
  }
  if constexpr (requires { body.report; }) {
    append(line, " report {} {}", body.report.sequence, to_text(body.report.metrics));
    if (body.report.checkpoint) append(line, " checkpoint {}", *body.report.checkpoint);
  }
  if constexpr (requires { body.config; }) append(line, " {}", to_text(body.config));
  if constexpr (requires { index_of(body.source); }) {
    append(line, " from trial {} checkpoint {}", index_of(body.source), body.checkpoint);
  }
  if constexpr (requires { body.index; }) append(line, " checkpoint {}", body.index);
  if constexpr (requires { body.resume; }) add_word(line, body.resume.checkpoint_path);
  if constexpr (requires { body.status; }) {
    add_word(line, name_of(body.status));
    add_word(line, name_of(body.reason));
  }
  if constexpr (requires { body.failure; }) {
    if (body.failure) append(line, " {}", name_of(body.failure->kind));
  }
}

template <typename Body>
std::string line_for(const Body& body) {
  std::string line = boost::core::type_name<Body>();
  line.erase(0, line.rfind(':') + 1);
  append_trial_fields(line, body);
  if constexpr (requires { body.verdict; }) {
    constexpr std::array kWords = {"", "stop", "pause", "resize"};
    add_word(line, kWords.at(static_cast<std::size_t>(body.verdict)));
  }
  if constexpr (requires { index_of(body.node); }) append(line, " node {}", index_of(body.node));
  if constexpr (requires { body.placement; }) {
    for (const RankPlacement& place : body.placement)
      append(line, " node {}", index_of(place.node));
  }
  if constexpr (requires { std::uint32_t{body.rank}; }) {
    if (body.rank > 0) append(line, " rank {}", body.rank);
  }
  if constexpr (requires { body.code; }) append(line, " {}", body.code);
  if constexpr (requires { body.ending; }) append(line, " {}", static_cast<int>(body.ending));
  if constexpr (requires { body.settings; }) {
    append(line, " {} samples, {} {}", body.settings.num_samples, body.settings.scheduler.name,
           to_text(body.settings.scheduler.options));
  }
  return line;
}

}  // namespace

std::string describe(const Fact& fact) {
  return std::visit([](const auto& body) { return line_for(body); }, fact);
}

std::string describe(const Message& message) {
  return std::visit([](const auto& body) { return line_for(body); }, message);
}

}  // namespace stretto::sim
