// Reading and writing open files by offset. `path` names the file in an Error of kind `storage`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stretto {

// 0 if the descriptor is not open.
std::uint64_t open_file_size(int fd);
std::string read_at(int fd, std::uint64_t offset, std::size_t most, const std::string& path);
void write_at(int fd, std::uint64_t offset, std::string_view bytes, const std::string& path);
// The first offset from `start` on that lies in no hole; none if there is none.
std::optional<std::uint64_t> next_data(int fd, std::uint64_t start);
// Starts to write the range to the disk, and does not wait.
void start_writeback(int fd, std::uint64_t offset, std::size_t size);
// Makes the contents survive a power cut.
void sync_data(int fd, const std::string& path);

}  // namespace stretto
