#include "core/codec.h"

#include "core/bytes.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/overloaded.h"

namespace stretto {

void Encoder::put_varint(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out_ += static_cast<char>(number | 0x80U);
  out_ += static_cast<char>(number);
}

void Encoder::put(double number) { append_raw(out_, number); }

void Encoder::put(const std::string& string) {
  put(string.size());
  out_ += string;
}

void Encoder::put(const Value& value) {
  put(value.variant().index());
  std::visit(Overloaded{
                 [](std::monostate) {},
                 [&](const Tuple& tuple) { put(tuple.items); },
                 [&](const Opaque& opaque) {
                   put(opaque.payload);
                   put(*opaque.shown);
                 },
                 [&](const auto& plain) { put(plain); },
             },
             value.variant());
}

void Decoder::reject(std::string_view what) { fail(ErrorKind::corrupt, "{}", what); }

void Decoder::expect_end() const {
  if (!in_.empty()) reject("bytes after the end of a record");
}

std::string_view Decoder::take(std::size_t count) {
  if (count > in_.size()) reject("a record that ends early");
  const std::string_view taken = in_.substr(0, count);
  in_.remove_prefix(count);
  return taken;
}

std::uint64_t Decoder::get_varint() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1)[0]);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  reject("a number out of range");
}

std::size_t Decoder::get_length() {
  const std::uint64_t length = get_varint();
  if (length > in_.size()) reject("a record that ends early");
  return length;
}

void Decoder::descend() {
  // A space holds values, and both nest, inside records that nest a little too.
  if (++depth_ > 4 * kMaxNesting) reject("values nested too deeply");
}

void Decoder::get(double& number) { number = read_raw<double>(take(sizeof number)); }

void Decoder::get(std::string& string) { string = take(get_length()); }

void Decoder::get(Value& value) {
  switch (get_varint()) {
    case 0: value = Value(); break;
    case 1: value = read<bool>(); break;
    case 2: value = read<std::int64_t>(); break;
    case 3: value = read<double>(); break;
    case 4: value = read<std::string>(); break;
    case 5: value = read<List>(); break;
    case 6: value = Tuple{read<List>()}; break;
    case 7: value = read<Dict>(); break;
    case 8:
      descend();
      value = Opaque{read<std::string>(), std::make_shared<Value>(read<Value>())};
      --depth_;
      break;
    default: reject("an unknown kind of value");
  }
}

}  // namespace stretto
