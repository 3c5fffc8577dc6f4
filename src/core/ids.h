#pragma once

#include <compare>
#include <cstdint>

namespace stretto {

// Both count from 0 in order of creation, over all restores of a run.
enum class TrialId : std::uint32_t {};
enum class NodeId : std::uint32_t {};

constexpr std::uint32_t index_of(TrialId id) { return static_cast<std::uint32_t>(id); }
constexpr std::uint32_t index_of(NodeId id) { return static_cast<std::uint32_t>(id); }

// One execution of a trial. Numbers count from 1, so a rerun differs from the run it replaces.
struct AttemptId {
  TrialId trial{};
  std::uint32_t number = 0;

  auto operator<=>(const AttemptId&) const = default;
};

}  // namespace stretto
