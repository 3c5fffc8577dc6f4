#pragma once

#include <cstdint>
#include <optional>

#include "journal/format.h"
#include "journal/layout.h"

namespace stretto {

// Where the next segment starts from.
struct JournalEnd {
  std::uint32_t segments = 0;
  std::uint64_t intact_length = 0;
  // Bytes of an unfinished last record, which were left out.
  std::uint64_t torn_bytes = 0;
};

// Visits a run's entries in order. It takes no lease and writes nothing, so a live run can be read.
// `from` is what an earlier reading returned, to visit only what has come since.
JournalEnd read_journal(const RunLocation& location, const EntryVisitor& visit,
                        JournalEnd from = {});

// The settings that the run last started with, as instructions have changed them since.
Settings read_settings(const RunLocation& location);

// The newest run in a folder, or the one that a run's own path names. If there is none, the error
// says what is there instead.
RunLocation locate_run(const std::string& path);

}  // namespace stretto
