#include "os/secret.h"

#include <unistd.h>

#include <array>
#include <cstdint>

#include "core/text.h"
#include "os/fd.h"

namespace stretto {

std::string make_secret() {
  std::array<std::uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) fail_system("draw a secret");
  return format("{:016x}{:016x}", bits[0], bits[1]);
}

bool same_secret(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  volatile unsigned difference = 0;
  for (std::size_t at = 0; at < left.size(); ++at) {
    difference = difference | (unsigned{static_cast<unsigned char>(left[at])} ^
                               unsigned{static_cast<unsigned char>(right[at])});
  }
  return difference == 0;
}

}  // namespace stretto
