#include "core/failure.h"

#include "core/text.h"

namespace stretto {

std::string_view name_of(FailureKind kind) {
  switch (kind) {
    case FailureKind::exception: break;
    case FailureKind::host_memory: return "out_of_memory";
    case FailureKind::gpu_memory: return "gpu_out_of_memory";
    case FailureKind::collective: return "collective";
    case FailureKind::signal: return "signal";
    case FailureKind::exit: return "exit";
    case FailureKind::timeout: return "timeout";
    case FailureKind::node_lost: return "node_lost";
    case FailureKind::resources: return "resources";
    case FailureKind::storage: return "storage";
  }
  return "exception";
}

std::string Failure::signature() const {
  // Memory runs out wherever the next allocation happens to be.
  if (kind == FailureKind::host_memory || kind == FailureKind::gpu_memory) {
    return std::string(name_of(kind));
  }
  return format("{} {} {}", name_of(kind), type, place);
}

std::string Failure::details() const {
  const std::string& whole = traceback.empty() ? message : traceback;
  return rank ? format("Rank {} failed first:\n{}", *rank, whole) : whole;
}

std::string Failure::summary() const {
  const std::string_view line = cut(std::string_view(message).substr(0, message.find('\n')), 300);
  if (traceback.empty()) return std::string(line);
  return line.empty() ? type : format("{}: {}", type, line);
}

}  // namespace stretto
