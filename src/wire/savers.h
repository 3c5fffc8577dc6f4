#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "wire/messages.h"

namespace stretto {

// The ranks whose staged files make up a report's checkpoint. Where several have copied one folder,
// only the copy that began last counts, since the others may have caught a file half written.
class Savers {
 public:
  void add(const ReportMessage& sent) {
    if (!sent.staged) return;
    const std::pair copy(sent.copied_at, sent.rank);
    if (sent.copied_from.empty()) return ranks_.push_back(sent.rank);
    auto& latest = copies_.try_emplace(sent.copied_from, copy).first->second;
    latest = std::max(latest, copy);
  }

  // They come in order.
  std::vector<std::uint32_t> take() {
    for (const auto& [folder, copy] : std::exchange(copies_, {})) ranks_.push_back(copy.second);
    std::ranges::sort(ranks_);
    return std::exchange(ranks_, {});
  }

 private:
  std::vector<std::uint32_t> ranks_;
  std::map<std::string, std::pair<double, std::uint32_t>> copies_;
};

}  // namespace stretto
