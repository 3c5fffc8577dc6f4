// A YAML or JSON file as a tree that remembers its lines.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/value.h"

namespace stretto {

struct Node {
  enum class Kind : std::uint8_t { scalar, list, map };

  Kind kind = Kind::scalar;
  int line = 1;
  // Under which its map has it.
  std::string key;
  // A scalar, as it is written and as what it means. "1e-4" is a number.
  std::string written;
  Value scalar;
  std::vector<Node> members;

  bool is_empty() const { return kind == Kind::scalar && scalar.is_none(); }
  // Null if it is absent or has no value.
  const Node* find(std::string_view name) const;
  Value to_value() const;

  // These throw an error that names the line.
  [[noreturn]] void refuse(std::string_view why) const;
  const std::string& as_text() const;
  double as_number() const;
  const std::vector<Node>& as_list() const;
  const std::vector<Node>& as_map() const;
  void allow_only(const std::vector<std::string>& keys) const;

  // Puts the line before whatever the action refuses.
  auto blaming(const auto& action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with("line ")) throw;
      refuse(error.marked());
    }
  }
};

Node read_document(const std::string& path);

}  // namespace stretto
