// Fixed-width numbers and checksums, for framing.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace stretto {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

template <typename T>
void write_raw(std::string& out, std::size_t offset, T number) {
  std::memcpy(out.data() + offset, &number, sizeof number);
}

template <typename T>
void append_raw(std::string& out, T number) {
  out.append(sizeof number, '\0');
  write_raw(out, out.size() - sizeof number, number);
}

// `bytes` must hold a T at `offset`.
template <typename T>
T read_raw(std::string_view bytes, std::size_t offset = 0) {
  T number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

std::uint32_t crc32c(std::string_view bytes);

}  // namespace stretto
