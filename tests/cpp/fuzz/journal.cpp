// Any bytes either make a run or give an Error.
#include "core/bytes.h"
#include "core/error.h"
#include "journal/format.h"
#include "state/run_state.h"

namespace stretto {
namespace {

void read(std::string_view bytes) {
  RunState run;
  try {
    read_segment(bytes, "fuzzed", [&](Entry&& entry, std::string_view) {
      run.apply(entry);
      return true;
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Few mutations would get past the checksums, so the input is also read with them put right.
std::string with_right_checksums(std::string bytes) {
  for (std::size_t at = kSegmentHeaderSize; at + kFrameHeaderSize <= bytes.size();) {
    const std::string_view view = bytes;
    const std::string_view payload =
        view.substr(at + kFrameHeaderSize, read_raw<std::uint32_t>(view, at));
    write_raw(bytes, at + 4, crc32c(payload));
    write_raw(bytes, at + 8, crc32c(view.substr(at, 8)));
    at += kFrameHeaderSize + payload.size();
  }
  return bytes;
}

}  // namespace
}  // namespace stretto

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  stretto::read({data, size});
  stretto::read(stretto::with_right_checksums({data, size}));
  return 0;
}
