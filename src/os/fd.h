#pragma once

#include <bitset>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stretto {

constexpr int kStdinFd = 0;
constexpr int kStdoutFd = 1;
constexpr int kStderrFd = 2;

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

enum class SocketKind : unsigned char { stream, packets };
FdPair make_socket_pair(SocketKind kind);
bool is_socket(int fd);
// It opens the descriptor's file anew, even one that has no name, and is a link to its name.
std::string descriptor_path(int fd);
// We read, without blocking; they write.
FdPair make_output_pipe();

// Appends what one read of a non-blocking descriptor gives.
enum class ReadResult : unsigned char { data, nothing, closed };
ReadResult read_some(int fd, std::string& out);

// Sends what the socket takes. None if the peer is gone, and 0 if the socket would block.
std::optional<std::size_t> send_some(int socket, std::string_view bytes);
// Returns false if nothing has come within that time, which may be 0. An end counts as something.
bool wait_readable(int fd, double seconds);
// Waits for any of them, and says which are readable. It skips a negative descriptor, waits without
// end for a negative time, and may return early with none.
std::bitset<4> wait_any_readable(std::initializer_list<int> fds, double seconds);
void make_non_blocking(int fd);
// The copy's number is at least `least`.
Fd duplicate(int fd, int least = 0);
// Makes `number` a copy, which programs that we start inherit.
void duplicate_onto(int fd, int number);

// Throws an Error of kind `system` from errno.
[[noreturn]] void fail_system(std::string_view action);

}  // namespace stretto
