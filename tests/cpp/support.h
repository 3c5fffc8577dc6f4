// What the C++ tests share.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <ostream>
#include <string>

#include "core/error.h"
#include "core/value.h"
#include "os/files.h"

namespace stretto {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Value& value, std::ostream* out) { *out << to_text(value); }

inline testing::AssertionResult fails_with(ErrorKind kind, std::string_view words,
                                           const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const bool has_words = std::string_view(error.what()).find(words) != std::string_view::npos;
    return testing::AssertionResult(error.kind() == kind && has_words) << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

struct TemporaryFolder {
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_tree(path); }

  std::string path = make_private_directory(testing::TempDir() + "stretto-test-");
};

}  // namespace stretto
