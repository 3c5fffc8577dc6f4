#include "journal/format.h"

#include "core/bytes.h"
#include "core/codec.h"
#include "core/error.h"
#include "journal/upgrade.h"

namespace stretto {
namespace {

constexpr std::string_view kMagic{"STRETTO\0", 8};

// The length of the payload, if `bytes` starts with an intact frame header.
std::optional<std::size_t> declared_length(std::string_view bytes) {
  if (bytes.size() < kFrameHeaderSize ||
      crc32c(bytes.substr(0, 8)) != read_raw<std::uint32_t>(bytes, 8)) {
    return std::nullopt;
  }
  return read_raw<std::uint32_t>(bytes);
}

// Frames are written in order, so one that follows bad bytes shows that those were once whole.
bool any_frame_follows(std::string_view bytes) {
  for (; bytes.size() >= kFrameHeaderSize; bytes.remove_prefix(1)) {
    if (declared_length(bytes)) return true;
  }
  return false;
}

std::uint64_t read_segment_header(std::string_view bytes, const std::string& path) {
  if (!bytes.starts_with(kMagic)) fail_damaged(path, 0, "it does not start as a journal does");
  if (crc32c(bytes.substr(0, 20)) != read_raw<std::uint32_t>(bytes, 20)) {
    fail_damaged(path, 0, "the header's checksum is wrong");
  }
  if (const auto version = read_raw<std::uint32_t>(bytes, 8); version > kJournalVersion) {
    fail(ErrorKind::corrupt,
         "{} has journal format {}, and this Stretto reads up to format {}. It was written by a "
         "newer release: upgrade to open it. Nothing was changed.",
         path, version, kJournalVersion);
  }
  return read_raw<std::uint64_t>(bytes, 12);
}

}  // namespace

void fail_damaged(const std::string& path, std::uint64_t offset, std::string_view what) {
  fail(ErrorKind::corrupt,
       "The journal {} is damaged at byte {}: {}. Nothing was changed, and the trials' result.json "
       "files and checkpoints are as they were. Restore the file from a backup, or go on from "
       "before the damage: in a copy of the folder, run `truncate -s {}` on it and delete the "
       "segments after it.",
       path, offset, what, offset);
}

void append_segment_header(std::string& out, std::uint64_t previous_length) {
  std::string header(kMagic);
  append_raw(header, kJournalVersion);
  append_raw(header, previous_length);
  append_raw(header, crc32c(header));
  out += header;
}

void append_entry(std::string& out, const Entry& entry) {
  const std::size_t start = out.size();
  out.append(kFrameHeaderSize, '\0');
  Encoder(out).put(entry);
  const std::string_view payload = std::string_view(out).substr(start + kFrameHeaderSize);
  write_raw(out, start, static_cast<std::uint32_t>(payload.size()));
  write_raw(out, start + 4, crc32c(payload));
  write_raw(out, start + 8, crc32c(std::string_view(out).substr(start, 8)));
}

Entry decode_entry(std::string_view payload) {
  auto entry = decode<Entry>(payload);
  upgrade(entry.fact);
  return entry;
}

SegmentSummary read_segment(std::string_view bytes, const std::string& path,
                            const EntryVisitor& visit, std::uint64_t start) {
  if (bytes.size() < kSegmentHeaderSize) return {};
  SegmentSummary summary{read_segment_header(bytes, path), std::max(start, kSegmentHeaderSize)};
  for (bool wanted = true; wanted && summary.intact_length < bytes.size();) {
    const std::string_view rest = bytes.substr(summary.intact_length);
    const auto length = declared_length(rest);
    if (length && *length > rest.size() - kFrameHeaderSize) break;
    const std::string_view payload = length ? rest.substr(kFrameHeaderSize, *length) : "";
    if (!length || crc32c(payload) != read_raw<std::uint32_t>(rest, 4)) {
      if (!any_frame_follows(rest.substr(length ? kFrameHeaderSize + *length : 1))) break;
      fail_damaged(path, summary.intact_length, "a record's checksum is wrong");
    }
    try {
      wanted = visit(decode_entry(payload), payload);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
      fail_damaged(path, summary.intact_length, format("it holds {}", error.what()));
    }
    summary.intact_length += kFrameHeaderSize + *length;
  }
  return summary;
}

}  // namespace stretto
