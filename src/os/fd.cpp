#include "os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/error.h"

namespace stretto {

void Fd::close() {
  if (fd_ >= 0) ::close(release());
}

void fail_system(std::string_view action) {
  const int code = errno;
  fail(ErrorKind::system, "Could not {}: {}.{}", action, std::generic_category().message(code),
       code == EMFILE ? " Raise the limit with `ulimit -n`." : "");
}

bool is_socket(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

std::string descriptor_path(int fd) { return format("/proc/self/fd/{}", fd); }

FdPair make_socket_pair(SocketKind kind) {
  const int type = kind == SocketKind::stream ? SOCK_STREAM : SOCK_SEQPACKET;
  std::array<int, 2> fds{};
  // NOLINTNEXTLINE(bugprone-signed-bitwise): the system's flags are ints.
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds.data()) != 0) fail_system("open a socket");
  return {Fd(fds[0]), Fd(fds[1])};
}

FdPair make_output_pipe() {
  std::array<int, 2> fds{};
  if (pipe2(fds.data(), O_CLOEXEC) != 0) fail_system("open a pipe");
  fcntl(fds[0], F_SETFL, O_NONBLOCK);
  return {Fd(fds[0]), Fd(fds[1])};
}

std::optional<std::size_t> send_some(int socket, std::string_view bytes) {
  while (true) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) return count;
    if (errno == EAGAIN) return 0;
    if (errno != EINTR) return std::nullopt;
  }
}

bool wait_readable(int fd, double seconds) {
  pollfd wanted{fd, POLLIN, 0};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(seconds * 1000));
  } while (ready < 0 && errno == EINTR);
  return ready != 0;
}

std::bitset<4> wait_any_readable(std::initializer_list<int> fds, double seconds) {
  std::array<pollfd, 4> watched{};
  std::size_t count = 0;
  for (const int fd : fds) watched.at(count++) = {fd, POLLIN, 0};
  poll(watched.data(), count, seconds < 0 ? -1 : static_cast<int>(seconds * 1000));
  std::bitset<4> readable;
  for (std::size_t at = 0; at < count; ++at) readable[at] = watched.at(at).revents != 0;
  return readable;
}

void duplicate_onto(int fd, int number) { dup2(fd, number); }

void make_non_blocking(int fd) { fcntl(fd, F_SETFL, O_NONBLOCK); }

Fd duplicate(int fd, int least) { return Fd(fcntl(fd, F_DUPFD_CLOEXEC, least)); }

ReadResult read_some(int fd, std::string& out) {
  std::array<char, std::size_t{64} * 1024> buffer;  // NOLINT(*-member-init): read() fills it.
  ssize_t count = 0;
  do {
    count = read(fd, buffer.data(), buffer.size());
  } while (count < 0 && errno == EINTR);
  if (count < 0 && errno == EAGAIN) return ReadResult::nothing;
  if (count <= 0) return ReadResult::closed;
  out.append(buffer.data(), static_cast<std::size_t>(count));
  return ReadResult::data;
}

}  // namespace stretto
