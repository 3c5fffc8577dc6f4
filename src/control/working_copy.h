// Settles whether a store or the local working copy has the later state of a run.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace stretto {

// Marks a working copy for as long as it may hold something that the store does not.
void set_ahead(const std::string& folder, bool ahead);
bool is_ahead(const std::string& folder);

// Gives up to `size` bytes from the start of a stored file.
using ReadStart = std::function<std::string(const std::string& name, std::uint64_t size)>;

// Puts away a working copy that another machine has overtaken, and returns the files to download.
// `stored` has their sizes, by name. Checkpoints are left until a trial needs them.
std::vector<std::string> reconcile(const std::string& folder,
                                   const std::map<std::string, std::uint64_t>& stored,
                                   const ReadStart& read_start);

}  // namespace stretto
