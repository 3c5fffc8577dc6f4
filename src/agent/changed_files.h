#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace stretto {

// Follows the files that a trial keeps in a stand-in for its folder, so that they can travel with
// each checkpoint at a cost that grows only with what was written.
class ChangedFiles {
 public:
  // The names are relative to the trial's folder.
  struct Changes {
    std::vector<std::string> written;
    std::vector<std::string> removed;
  };

  // That folder has travelled as a checkpoint.
  void leave_out(std::string path) { left_out_.insert(std::move(path)); }
  Changes take(const std::string& trial_path);

 private:
  struct Sent {
    std::uint64_t size = 0;
    std::int64_t modified_ns = 0;
  };

  std::set<std::string> left_out_;
  std::map<std::string, Sent> sent_;
};

}  // namespace stretto
