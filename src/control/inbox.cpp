#include "control/inbox.h"

#include "core/codec.h"
#include "core/error.h"
#include "journal/layout.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/secret.h"

namespace stretto {
namespace {

std::string inbox_directory(const RunLocation& run) {
  return format("{}/inbox{}", journal_directory(run.folder), run.run);
}

}  // namespace

std::string inbox_file(const RunLocation& run, const std::string& id) {
  return format("{}/{}", inbox_directory(run), id);
}

std::string new_instruction_id() { return format("{:.0f}-{:.8}", unix_now() * 1e6, make_secret()); }

std::string send_instruction(const RunLocation& run, const Instruction& instruction) {
  std::string bytes;
  Encoder(bytes).put(instruction);
  std::string id = new_instruction_id();
  make_directories(inbox_directory(run));
  // Some mounts cannot rename. A part does not decode, so the driver reads it again later.
  write_file(inbox_file(run, id), bytes);
  return id;
}

std::vector<Instructed> take_over_inbox(const RunLocation& run) {
  std::vector<Instructed> waiting;
  for (Instructed& instructed : read_inbox(run)) {
    if (instructed.accepted<StopInstruction>() != nullptr) {
      remove_wholly(inbox_file(run, instructed.id));
    } else {
      waiting.push_back(std::move(instructed));
    }
  }
  return waiting;
}

std::vector<Instructed> read_inbox(const RunLocation& run) {
  const std::string inbox = inbox_directory(run);
  refresh_directory(journal_directory(run.folder));
  refresh_directory(inbox);

  std::vector<Instructed> found;
  for (const std::string& id : list_directory(inbox)) {
    try {
      found.push_back({id, decode<Instruction>(read_file(inbox_file(run, id)).value_or(""))});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
    }
  }
  return found;
}

}  // namespace stretto
