#include "core/error.h"

namespace stretto {

std::string setting_name(std::string_view id, std::string_view value) {
  return format("{0}{1}{2}{3}{0}", kSettingMark, id, value.empty() ? "" : "=", value);
}

Error::Error(ErrorKind kind, const std::string& message)
    : std::runtime_error(replaced(message, kSettingMark, "")), kind_(kind), marked_(message) {}

}  // namespace stretto
