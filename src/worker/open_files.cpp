#include "worker/open_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/text.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr std::uint64_t kMuchBytes = std::uint64_t{1} << 20U;

}  // namespace

std::vector<int> files_being_written(const std::vector<int>& known) {
  std::vector<int> found;
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int descriptor = std::stoi(name);
    struct stat status{};
    if (std::ranges::find(known, descriptor) == known.end() && fstat(descriptor, &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_nlink > 0 &&
        (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
      found.push_back(descriptor);
  }
  return found;
}

WritingWatch::WritingWatch(pid_t pid) : pid_(pid) {}

bool WritingWatch::wrote_much() {
  constexpr std::string_view kLabel = "wchar: ";
  const std::string counts = read_file(text("/proc/{}/io", pid_)).value_or("");
  const std::size_t at = counts.find(kLabel);
  if (at == std::string::npos) return false;
  std::uint64_t written = 0;
  std::from_chars(counts.data() + at + kLabel.size(), counts.data() + counts.size(), written);
  return written - std::exchange(written_, written) >= kMuchBytes;
}

}  // namespace stretto
