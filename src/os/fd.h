#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace stretto {

// Owns a file descriptor. Every one that we open is close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.close();
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void close();

 private:
  int fd_ = -1;
};

struct FdPair {
  Fd ours;
  Fd theirs;
};

FdPair make_socket_pair(int type);
// We read, without blocking; they write.
FdPair make_output_pipe();

// Appends what one read of a non-blocking descriptor gives.
enum class ReadResult : unsigned char { data, nothing, closed };
ReadResult read_some(int fd, std::string& out);

// Throws an Error of kind `system` from errno.
[[noreturn]] void fail_system(std::string_view action);

}  // namespace stretto
