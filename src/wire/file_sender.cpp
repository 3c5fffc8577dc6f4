#include "wire/file_sender.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/error.h"
#include "os/file_parts.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;
// A reply waits behind no more than this.
constexpr std::size_t kMostBacklog = 2 * kChunkBytes;
// After this many steps, the event loop gets a turn.
constexpr int kMostStepsAtOnce = 32;

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

// Walks a tree, and gives it out as chunks.
class TreeReader {
 public:
  TreeReader(std::string source, std::string name)
      : unread_{{std::move(source), std::move(name)}} {}

  std::optional<FileChunk> next() {
    while (!file_ && !unread_.empty()) {
      current_ = std::move(unread_.back());
      unread_.pop_back();
      if (auto whole = enter()) return whole;
    }
    if (!file_) return std::nullopt;
    FileChunk chunk{.path = current_.name, .mode = mode_, .offset = offset_};
    chunk.bytes =
        read_at(file_.get(), offset_, std::min(size_ - offset_, kChunkBytes), current_.source);
    offset_ += chunk.bytes.size();
    if (offset_ == size_ || chunk.bytes.empty()) file_.close();
    return chunk;
  }

 private:
  struct Place {
    std::string source;
    std::string name;
  };

  // Opens a file, or returns the one chunk that anything else takes.
  std::optional<FileChunk> enter() {
    std::error_code no_link;
    const std::string target = std::filesystem::read_symlink(current_.source, no_link);
    // Any other link would point to nothing on the other machine, so it is followed.
    if (is_plain_name(target))
      return FileChunk{.kind = FileChunk::Kind::link, .path = current_.name, .bytes = target};
    const auto status = file_status(current_.source, Links::follow);
    if (!status) return std::nullopt;
    if (status->is_directory) {
      for (const std::string& name : list_directory(current_.source))
        unread_.push_back(
            {format("{}/{}", current_.source, name), format("{}/{}", current_.name, name)});
      return FileChunk{.kind = FileChunk::Kind::folder, .path = current_.name};
    }
    if (status->is_regular) file_ = open_to_read(current_.source);
    mode_ = status->mode;
    size_ = status->size;
    offset_ = 0;
    return std::nullopt;
  }

  std::vector<Place> unread_;
  Place current_;
  Fd file_;
  std::uint32_t mode_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
};

FileSender::Owner owner_of(const Message& message) {
  return std::visit(
      []<typename Body>(const Body& body) -> FileSender::Owner {
        if constexpr (requires { body.attempt; } && !std::is_same_v<Body, Output>) {
          return body.attempt;
        } else if constexpr (std::is_same_v<Body, FileChunk>) {
          return body.owner;
        } else {
          return std::nullopt;
        }
      },
      message);
}

}  // namespace

void FileSender::send(Message message) {
  const Owner owner = jobs_.empty() ? std::nullopt : owner_of(message);
  const bool needs_the_runs =
      std::holds_alternative<Launch>(message) || std::holds_alternative<Setup>(message);
  if ((owner && queued_.contains(owner)) || (needs_the_runs && queued_.contains(std::nullopt))) {
    enqueue(owner, [this, message = std::move(message)] {
      channel_.queue(message);
      return true;
    });
  } else {
    channel_.queue(message);
  }
}

void FileSender::send_tree(Owner owner, std::string source, std::string name) {
  enqueue(owner,
          [this, owner, reader = std::make_shared<TreeReader>(std::move(source), std::move(name))] {
            auto chunk = reader->next();
            if (!chunk) return true;
            chunk->owner = owner;
            channel_.queue(*std::move(chunk));
            return false;
          });
}

void FileSender::send_memory(int fd, std::uint64_t start, std::uint64_t end) {
  enqueue(std::nullopt, [this, fd, start, end]() mutable {
    // Objects that nobody refers to any more have left holes.
    const std::uint64_t data = next_data(fd, start).value_or(end);
    if (data >= end) return true;
    FileChunk chunk{.kind = FileChunk::Kind::shared_memory, .offset = data};
    chunk.bytes =
        read_at(fd, chunk.offset, std::min(end - chunk.offset, kChunkBytes), "shared memory");
    start = chunk.offset + chunk.bytes.size();
    channel_.queue(std::move(chunk));
    return false;
  });
}

void FileSender::then(AttemptId attempt, std::function<void()> action) {
  if (!queued_.contains(attempt)) return action();
  enqueue(attempt, [action = std::move(action)] {
    action();
    return true;
  });
}

void FileSender::enqueue(Owner owner, std::function<bool()> step) {
  ++queued_[owner];
  jobs_.push_back({owner, std::move(step)});
}

bool FileSender::pump() {
  const auto can_go_on = [this] {
    channel_.flush();
    return !jobs_.empty() && channel_.backlog() < kMostBacklog;
  };
  for (int steps = 0; can_go_on(); ++steps) {
    if (steps == kMostStepsAtOnce) return true;
    if (!jobs_.front().step()) continue;
    if (--queued_[jobs_.front().owner] == 0) queued_.erase(jobs_.front().owner);
    jobs_.pop_front();
  }
  return false;
}

void store_chunk(const FileChunk& chunk, const std::string& root, int memory_fd) {
  if (chunk.kind == FileChunk::Kind::shared_memory)
    return write_at(memory_fd, chunk.offset, chunk.bytes, "shared memory");
  const bool is_link = chunk.kind == FileChunk::Kind::link;
  if (chunk.path.empty() || !std::ranges::all_of(split(chunk.path, '/'), is_plain_name) ||
      (is_link && !is_plain_name(chunk.bytes))) {
    fail(ErrorKind::corrupt, "a file named '{}'", chunk.path);
  }
  const std::string path = format("{}/{}", root, chunk.path);
  if (chunk.kind == FileChunk::Kind::removal) return remove_wholly(path);
  if (chunk.kind == FileChunk::Kind::folder) return make_directories(path);
  if (chunk.offset == 0) {
    make_directories(path.substr(0, path.rfind('/')));
    remove_file(path);
  }
  if (is_link) return make_link(path, chunk.bytes);
  Fd file = open_to_write(path);
  write_at(file.get(), chunk.offset, chunk.bytes, path);
  if (chunk.offset == 0) set_mode(file.get(), chunk.mode);
  // Started now, the sync before a checkpoint is acknowledged has little left to do.
  if (chunk.bytes.size() == kChunkBytes) start_writeback(file.get(), chunk.offset, kChunkBytes);
  close_written(std::move(file), path);
}

std::string resume_folder_name(AttemptId attempt) {
  return format("resume-{}-{}", index_of(attempt.trial), attempt.number);
}

}  // namespace stretto
