#include "core/json.h"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cmath>

#include "core/overloaded.h"
#include "core/text.h"

namespace stretto {
namespace {

class JsonWriter {
 public:
  JsonWriter(std::string& out, bool pretty, bool strict = false)
      : out_(out), pretty_(pretty), strict_(strict) {}

  void write(const Value& value) {
    std::visit(
        Overloaded{
            [&](std::monostate) { out_ += "null"; },
            [&](bool flag) { out_ += flag ? "true" : "false"; },
            [&](std::int64_t whole) { out_ += std::to_string(whole); },
            [&](double real) { write_float(real); },
            [&](const std::string& string) { write_string(string); },
            [&](const List& list) { write_array(list); },
            [&](const Tuple& tuple) { write_array(tuple.items); },
            [&](const Dict& dict) { pretty_ ? write_object(sorted(dict)) : write_object(dict); },
            [&](const Opaque& opaque) { write(*opaque.shown); },
        },
        value.variant());
  }

 private:
  static Dict sorted(Dict dict) {
    std::ranges::stable_sort(dict, {}, [](const Item& item) { return to_text(item.key); });
    return dict;
  }

  void write_float(double real) {
    if (strict_ && !std::isfinite(real)) {
      out_ += "null";
    } else if (std::isnan(real)) {
      out_ += "NaN";
    } else if (std::isinf(real)) {
      out_ += real > 0 ? "Infinity" : "-Infinity";
    } else {
      append_float(out_, real);
    }
  }

  void write_string(std::string_view string) {
    const auto special = [](unsigned char byte) {
      return byte < ' ' || byte == '"' || byte == '\\';
    };
    out_ += '"';
    while (true) {
      const auto* next = std::ranges::find_if(string, special);
      out_.append(string.begin(), next);
      if (next == string.end()) break;
      if (*next == '"' || *next == '\\') {
        append(out_, "\\{}", *next);
      } else {
        append(out_, "\\u{:04x}", static_cast<int>(*next));
      }
      string = {next + 1, string.end()};
    }
    out_ += '"';
  }

  void write_array(const List& list) {
    write_container('[', list, ']', [&](const Value& element) { write(element); });
  }

  void write_object(const Dict& dict) {
    write_container('{', dict, '}', [&](const Item& item) {
      if (const auto* name = item.key.as<std::string>()) {
        write_string(*name);
      } else {
        write_string(to_text(item.key));
      }
      out_ += ": ";
      write(item.value);
    });
  }

  template <typename Elements, typename WriteElement>
  void write_container(char open, const Elements& elements, char close,
                       WriteElement write_element) {
    out_ += open;
    ++depth_;
    for (const auto& element : elements) {
      if (&element != elements.data()) out_ += pretty_ ? "," : ", ";
      break_line();
      write_element(element);
    }
    --depth_;
    if (!elements.empty()) break_line();
    out_ += close;
  }

  void break_line() {
    if (pretty_) out_.append("\n").append(2 * depth_, ' ');
  }

  std::string& out_;
  bool pretty_;
  bool strict_;
  std::size_t depth_ = 0;
};

}  // namespace

void append_json(std::string& out, const Value& value) { JsonWriter(out, false).write(value); }

std::string strict_json(const Value& value) {
  std::string raw;
  JsonWriter(raw, false, true).write(value);
  std::string out;
  out.reserve(raw.size());
  using Utf8 = boost::nowide::utf::utf_traits<char>;
  for (auto next = raw.begin(); next != raw.end();) {
    const auto start = next;
    if (boost::nowide::utf::is_valid_codepoint(Utf8::decode(next, raw.end()))) {
      out.append(start, next);
    } else {
      out += "\uFFFD";
      next = start + 1;
    }
  }
  return out;
}

std::string pretty_json(const Value& value) {
  std::string out;
  JsonWriter(out, true).write(value);
  return out;
}

}  // namespace stretto
