#pragma once

#include <map>
#include <string>

namespace stretto {

// The subfolders of a trial's working folder that it has reported as checkpoints. Kept with its
// other files, they would be copies that no limit on checkpoints reaches.
class ReportedFolders {
 public:
  // A folder that lies elsewhere is the user's own business.
  void add(const std::string& folder, const std::string& working_folder);
  void remove_unchanged();

 private:
  // Each with the names, sizes and times of its files.
  std::map<std::string, std::string> listings_;
};

}  // namespace stretto
