#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace stretto {

// Where a run is kept, if that is not its folder. Names are relative to the run.
// Any call may throw, and may then be made again.
class Store {
 public:
  virtual ~Store() = default;

  // Each file, with its size.
  virtual std::map<std::string, std::uint64_t> list() = 0;
  // The first `size` bytes of the folder's file. A reader gets the old version or the new.
  virtual void upload(const std::string& name, std::uint64_t size) = 0;
  // A checkpoint, into the folder.
  virtual void download(const std::string& name) = 0;
  // A small file that the folder does not have; empty if the store has none.
  virtual std::string read(const std::string& name) = 0;
  virtual void write(const std::string& name, const std::string& contents) = 0;
  // A folder, with all that is in it.
  virtual void remove(const std::string& name) = 0;
};

}  // namespace stretto
