// The lists of searchers and schedulers. Each algorithm adds itself from its own file, and the
// command, sweep files, the C++ API, Python's strings and the reference all read these lists.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "core/spec.h"

namespace stretto {

struct AlgorithmOption {
  std::string_view name;
  // The default is none if the algorithm works the value out, or does without it.
  Value fallback;
  // Empty for an option that only Stretto itself sets.
  std::string_view help;
};

struct Algorithm {
  // Journals store it, so it never changes.
  std::string_view name;
  std::vector<std::string_view> aliases;
  // Empty for an algorithm that users cannot ask for by name.
  std::string_view help;
  std::vector<AlgorithmOption> options;

  bool is_called(std::string_view wanted) const;
  // The spec under this algorithm's name, with the default of each option that it lacks.
  Spec with_defaults(Spec spec) const;
};

// Refuses `name`, and offers the nearest that is known. Aliases are offered, but not listed.
[[noreturn]] void fail_unknown(std::string_view kind, std::string_view name,
                               const std::vector<std::string>& known,
                               std::vector<std::string> aliases = {});

// A constant of this type adds an algorithm to its list. `Kind` has an Algorithm named `about`, and
// a noun for messages named `kNoun`.
template <typename Kind>
class Registered {
 public:
  using Describe = Kind (*)();

  explicit Registered(Describe describe) noexcept
      : describe_(describe), next_(std::exchange(first(), this)) {}

  // Sorted by name.
  static const std::vector<Kind>& all() {
    static const std::vector<Kind> kinds = [] {
      std::vector<Kind> described;
      for (const Registered* next = first(); next != nullptr; next = next->next_) {
        Kind kind = next->describe_();
        const auto is_before = [&](const Kind& it) { return it.about.name < kind.about.name; };
        described.insert(std::ranges::partition_point(described, is_before), std::move(kind));
      }
      return described;
    }();
    return kinds;
  }

  static const Kind& find(std::string_view name) {
    std::vector<std::string> known;
    std::vector<std::string> aliases;
    for (const Kind& kind : all()) {
      if (kind.about.is_called(name)) return kind;
      if (!kind.about.help.empty()) known.emplace_back(kind.about.name);
      aliases.insert(aliases.end(), kind.about.aliases.begin(), kind.about.aliases.end());
    }
    fail_unknown(Kind::kNoun, name, known, std::move(aliases));
  }

 private:
  static const Registered*& first() {
    static const Registered* head = nullptr;
    return head;
  }

  Describe describe_;
  const Registered* next_;
};

}  // namespace stretto
