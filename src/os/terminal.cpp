#include "os/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace stretto {

bool is_terminal(int fd) { return isatty(fd) != 0; }

std::optional<TerminalSize> terminal_size(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return TerminalSize{size.ws_row, size.ws_col};
}

FdPair make_output_terminal(TerminalSize size) {
  Fd ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 64> name{};
  if (!ours || unlockpt(ours.get()) != 0 || ptsname_r(ours.get(), name.data(), name.size()) != 0)
    return make_output_pipe();
  Fd theirs(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!theirs || tcgetattr(theirs.get(), &mode) != 0) return make_output_pipe();
  cfmakeraw(&mode);
  tcsetattr(theirs.get(), TCSANOW, &mode);
  const winsize window{.ws_row = size.rows, .ws_col = size.columns};
  ioctl(theirs.get(), TIOCSWINSZ, &window);
  return {std::move(ours), std::move(theirs)};
}

}  // namespace stretto
