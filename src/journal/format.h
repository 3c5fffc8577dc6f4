// The bytes of a journal segment; docs/journal.md gives the reasons.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "journal/facts.h"

namespace stretto {

constexpr std::uint32_t kJournalVersion = 2;
// Magic, version, previous length, checksum. Every format has this header.
constexpr std::size_t kSegmentHeaderSize = 24;
// Length, the payload's checksum, and the checksum of those two.
constexpr std::size_t kFrameHeaderSize = 12;

// `previous_length` is how much of the segment before this one was intact when this one began.
void append_segment_header(std::string& out, std::uint64_t previous_length);
void append_entry(std::string& out, const Entry& entry);

struct SegmentSummary {
  std::uint64_t previous_length = 0;
  // What lies beyond is a torn tail: a write that never finished.
  std::uint64_t intact_length = 0;
};

// Returns false to read no further. `payload` is the entry's encoding.
using EntryVisitor = std::function<bool(Entry&& entry, std::string_view payload)>;

// Throws an Error of kind `corrupt`, which names `path`, for damage anywhere but in the tail and
// for a newer format. `start` is the intact length of an earlier reading, to go on from there.
SegmentSummary read_segment(std::string_view bytes, const std::string& path,
                            const EntryVisitor& visit, std::uint64_t start = 0);

Entry decode_entry(std::string_view payload);

[[noreturn]] void fail_damaged(const std::string& path, std::uint64_t offset,
                               std::string_view what);

}  // namespace stretto
