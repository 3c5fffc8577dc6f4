#include "control/inbox.h"

#include <algorithm>

#include "core/codec.h"
#include "core/error.h"
#include "journal/layout.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/secret.h"

namespace stretto {

std::string inbox_directory(const std::string& folder) {
  return journal_directory(folder) + "/inbox";
}

void send_instruction(const std::string& folder, const Instruction& instruction) {
  std::string bytes;
  Encoder(bytes).put(instruction);
  const std::string id = format("{:.0f}-{:.8}", unix_now() * 1e6, make_secret());
  make_directories(inbox_directory(folder));
  // Some mounts cannot rename. A part does not decode, so the driver reads it again later.
  write_file(format("{}/{}", inbox_directory(folder), id), bytes);
}

std::vector<Instructed> read_inbox(const std::string& folder) {
  const std::string inbox = inbox_directory(folder);
  refresh_directory(journal_directory(folder));
  refresh_directory(inbox);
  std::vector<std::string> ids = list_directory(inbox);
  std::ranges::sort(ids);
  std::vector<Instructed> found;
  for (const std::string& id : ids) {
    try {
      found.push_back(
          {id, decode<Instruction>(read_file(format("{}/{}", inbox, id)).value_or(""))});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
    }
  }
  return found;
}

}  // namespace stretto
