// Python objects to values and back, and the shared memory that large ones travel in.
#include <nanobind/ndarray.h>

#include "bindings/bindings.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/overloaded.h"
#include "os/shared_memory.h"

namespace stretto {
namespace {

Value convert(nb::handle object, nb::handle encode, int depth);

List convert_elements(nb::handle sequence, nb::handle encode, int depth) {
  List elements;
  for (const nb::handle element : sequence) elements.push_back(convert(element, encode, depth + 1));
  return elements;
}

std::optional<Value> convert_plain(nb::handle object, nb::handle encode, int depth) {
  PyObject* raw = object.ptr();
  if (PyFloat_CheckExact(raw)) return PyFloat_AsDouble(raw);
  if (PyUnicode_CheckExact(raw)) {
    Py_ssize_t size = 0;
    if (const char* utf8 = PyUnicode_AsUTF8AndSize(raw, &size))
      return std::string(utf8, static_cast<std::size_t>(size));
    PyErr_Clear();
  }
  if (PyLong_CheckExact(raw)) {
    int overflow = 0;
    const std::int64_t whole = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return whole;
  }
  if (PyBool_Check(raw)) return raw == Py_True;
  if (object.is_none()) return Value();
  if (PyList_CheckExact(raw)) return convert_elements(object, encode, depth);
  if (PyTuple_CheckExact(raw)) return Tuple{convert_elements(object, encode, depth)};
  if (PyDict_CheckExact(raw)) {
    Dict dict;
    dict.reserve(nb::len(object));
    for (const auto [key, value] : nb::borrow<nb::dict>(object)) {
      dict.push_back({convert(key, encode, depth + 1), convert(value, encode, depth + 1)});
    }
    return dict;
  }
  if (nb::isinstance<Opaque>(object)) return nb::cast<Opaque>(object);
  return std::nullopt;
}

Value convert(nb::handle object, nb::handle encode, int depth) {
  require(depth <= kMaxNesting, "A value is nested more than {} levels deep, or contains itself.",
          kMaxNesting);
  if (auto plain = convert_plain(object, encode, depth)) return *std::move(plain);
  require(!encode.is_none(), "Expected a number, a string or a container of those, not {}.",
          nb::repr(object).c_str());
  return convert(encode(object), encode, depth + 1);
}

nb::list list_of(const List& elements, nb::handle decode) {
  nb::list list;
  for (const Value& element : elements) list.append(to_python(element, decode));
  return list;
}

using ByteView = nb::ndarray<nb::memview, std::uint8_t, nb::ndim<1>>;

ByteView map_private(int fd, std::uint64_t offset, std::size_t size, nb::object keep_alive) {
  using Owner = std::pair<PrivateMapping, nb::object>;
  auto owner = std::make_unique<Owner>(std::piecewise_construct, std::tuple(fd, offset, size),
                                       std::tuple(std::move(keep_alive)));
  std::uint8_t* start = owner->first.bytes().data();
  const nb::capsule capsule(owner.release(), [](void* owned) noexcept {
    std::default_delete<Owner>()(static_cast<Owner*>(owned));
  });
  return {start, {size}, capsule};
}

}  // namespace

Value to_value(nb::handle object, nb::handle encode) { return convert(object, encode, 0); }

nb::object to_python(const Value& value, nb::handle decode) {
  return std::visit(
      Overloaded{
          [](std::monostate) -> nb::object { return nb::none(); },
          [](const std::string& string) -> nb::object { return to_str(string); },
          [&](const List& list) -> nb::object { return list_of(list, decode); },
          [&](const Tuple& tuple) -> nb::object { return nb::tuple(list_of(tuple.items, decode)); },
          [&](const Dict& items) -> nb::object {
            nb::dict dict;
            for (const Item& item : items)
              dict[to_python(item.key, decode)] = to_python(item.value, decode);
            return dict;
          },
          [&](const Opaque& opaque) -> nb::object {
            nb::object shown = to_python(*opaque.shown, nb::none());
            return decode.is_none() ? shown : decode(to_bytes(opaque.payload), shown);
          },
          [](auto number) -> nb::object { return nb::cast(number); },
      },
      value.variant());
}

nb::str to_str(std::string_view utf8) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(utf8.data(), static_cast<Py_ssize_t>(utf8.size()), "replace"));
}

nb::str as_os_text(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

std::string from_bytes(nb::handle bytes) {
  const auto checked = nb::cast<nb::bytes>(bytes);
  return {checked.c_str(), checked.size()};
}

AnyDict to_dict(const Resources& resources) {
  nb::dict dict;
  for (const Amount& amount : resources.amounts) dict[to_str(amount.name)] = amount.quantity();
  return dict;
}

std::optional<std::uint32_t> number_of(std::optional<TrialId> trial) {
  return trial ? std::optional(index_of(*trial)) : std::nullopt;
}

std::shared_ptr<nb::object> hold_on_any_thread(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const Gil gil;
            delete held;
          }};
}

void bind_values(nb::module_& module) {
  using nb::literals::operator""_a;
  module.attr("MAX_NESTING") = kMaxNesting;
  nb::class_<Opaque>(module, "Opaque")
      .def(
          "__init__",
          [](Opaque* self, const nb::bytes& payload, nb::handle shown) {
            new (self)
                Opaque{from_bytes(payload), std::make_shared<Value>(to_value(shown, nb::none()))};
          },
          "payload"_a, "shown"_a.none());

  module.def("nearest", nearest);
  module.def("create_shared_memory", [] { return create_shared_memory().release(); });
  module.def("release_range", release_range);
  module.def(
      "map_private", map_private, "fd"_a, "offset"_a, "size"_a, "keep_alive"_a.none(),
      nb::sig(
          "def map_private(fd: int, offset: int, size: int, keep_alive: object) -> memoryview"));
}

}  // namespace stretto
