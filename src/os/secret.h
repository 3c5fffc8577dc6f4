#pragma once

#include <string>
#include <string_view>

namespace stretto {

// 32 hexadecimal digits from the kernel's generator.
std::string make_secret();
// Its time does not tell where the two differ.
bool same_secret(std::string_view left, std::string_view right);

}  // namespace stretto
