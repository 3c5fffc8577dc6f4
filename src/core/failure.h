#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stretto {

enum class FailureKind : std::uint8_t {
  exception,
  host_memory,
  gpu_memory,
  collective,
  signal,
  exit,
  timeout,
  node_lost,
  resources,
  storage,
};

std::string_view name_of(FailureKind kind);

struct Failure {
  FailureKind kind = FailureKind::exception;
  // The exception's class or the signal's name.
  std::string type;
  std::string message;
  // The file and line that raised the exception.
  std::string place;
  std::string traceback;
  // The exception itself, for the front end.
  std::string payload;
  // Not the trial's fault, so a retry does not count against max_failures.
  bool infrastructure = false;

  // The rank that failed, if the trial has several.
  std::optional<std::uint32_t> rank;

  // Equal for failures that have the same cause.
  std::string signature() const;
  // One line.
  std::string summary() const;
  // The traceback if there is one, else the message.
  std::string details() const;
};

}  // namespace stretto
