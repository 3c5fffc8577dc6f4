// Sharding, batching and the cutting of CSV files. Arrow data comes and goes in capsules.
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include "bindings/bindings.h"
#include "core/error.h"
#include "data/csv_rows.h"
#include "data/feed.h"
#include "data/fingerprint.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;
using Spans = std::vector<std::tuple<std::size_t, std::int64_t, std::int64_t>>;

template <typename Struct>
Struct& unwrap(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return *static_cast<Struct*>(pointer);
}

nb::object wrap(Column column) {
  return nb::capsule(new ArrowArray(export_column(std::move(column))), "arrow_array",
                     [](void* pointer) noexcept {
                       const std::unique_ptr<ArrowArray> array(static_cast<ArrowArray*>(pointer));
                       if (array->release != nullptr) array->release(array.get());
                     });
}

// `allocate(bytes)` gives an address and the object that owns the memory there.
BufferPool::Allocate allocator(nb::object allocate) {
  if (allocate.is_none()) return {};
  return [function = hold_on_any_thread(std::move(allocate))](std::size_t bytes) {
    const Gil gil;
    const nb::object memory = (*function)(bytes);
    return Buffer(hold_on_any_thread(memory[1]),
                  static_cast<std::byte*>(PyLong_AsVoidPtr(nb::object(memory[0]).ptr())));
  };
}

Spans to_tuples(const std::vector<PieceSpan>& spans) {
  Spans tuples;
  for (const PieceSpan& span : spans) tuples.emplace_back(span.piece, span.start, span.stop);
  return tuples;
}

void bind_shares(nb::module_& module) {
  nb::class_<Share>(module, "Share")
      .def(nb::init<std::int64_t, std::int64_t, bool>(), "rank"_a, "world_size"_a, "keep_all"_a)
      .def_ro("rank", &Share::rank)
      .def_ro("world_size", &Share::world_size)
      .def("rows", &Share::rows)
      .def("batches", &Share::batches)
      .def(
          "spans",
          [](const Share& share, const std::vector<std::int64_t>& counts,
             std::optional<std::uint64_t> seed) {
            return to_tuples(spans_of(share, counts, seed));
          },
          "counts"_a, "seed"_a.none());
  module.def("piece_order", piece_order, "count"_a, "seed"_a.none());
  module.def("spans_between",
             [](const std::vector<std::int64_t>& counts, std::int64_t start, std::int64_t stop) {
               return to_tuples(spans_between(counts, piece_order(counts.size(), {}), start, stop));
             });
  module.def("derive_seed", [](std::uint64_t seed, std::uint64_t label) {
    return Random(seed).stream(label).bits();
  });
  module.def(
      "fingerprint_rows",
      [](const nb::ndarray<const double, nb::ndim<2>, nb::c_contig>& rows) {
        return fingerprint_rows({rows.data(), rows.size()}, rows.shape(1));
      },
      nb::sig("def fingerprint_rows(rows: object, /) -> int"));
}

void bind_feed(nb::module_& module) {
  nb::class_<FeedOptions>(module, "FeedOptions")
      .def(nb::init())
      .def_rw("batch_rows", &FeedOptions::batch_rows)
      .def_rw("drop_last", &FeedOptions::drop_last)
      .def_rw("batches", &FeedOptions::batches)
      .def_rw("seed", &FeedOptions::seed)
      .def_rw("window_bytes", &FeedOptions::window_bytes)
      .def_rw("window_rows", &FeedOptions::window_rows)
      .def_rw("global_batch", &FeedOptions::global_batch)
      .def_rw("dealt", &FeedOptions::dealt)
      .def_rw("slab_bytes", &FeedOptions::slab_bytes)
      .def_rw("prefetch_batches", &FeedOptions::prefetch_batches);
  // It must be closed before it is dropped, since its thread may be waiting for the GIL.
  nb::class_<Feed>(module, "Feed")
      .def(
          "__init__",
          [](Feed* self, nb::handle schema, const FeedOptions& options, nb::object allocate) {
            new (self) Feed(layout_of(unwrap<ArrowSchema>(schema, "arrow_schema")), options,
                            allocator(std::move(allocate)));
          },
          "schema"_a, "options"_a, "allocate"_a.none())
      .def("push",
           [](Feed& feed, nb::handle array, std::int64_t bytes) {
             auto rows = adopt(unwrap<ArrowArray>(array, "arrow_array"));
             const nb::gil_scoped_release unlocked;
             return feed.push(std::move(rows), bytes);
           })
      .def("next",
           [](Feed& feed, double seconds)
               -> std::optional<std::pair<std::vector<AnyObject>, std::vector<std::int64_t>>> {
             std::optional<Slab> slab;
             {
               const nb::gil_scoped_release unlocked;
               slab = feed.next(seconds);
             }
             if (!slab) return std::nullopt;
             std::vector<AnyObject> columns;
             for (Column& column : slab->columns) columns.emplace_back(wrap(std::move(column)));
             return std::pair(std::move(columns), std::move(slab->ends));
           })
      .def("finish", &Feed::finish, WithoutGil())
      .def("exhausted", &Feed::exhausted)
      .def("close", &Feed::close, WithoutGil());
  // pyarrow takes all imported memory for read-only, but a slab's is ours to give away.
  module.def(
      "writable",
      [](nb::handle address, std::size_t size, nb::handle owner) {
        return nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<1>>(PyLong_AsVoidPtr(address.ptr()),
                                                                 {size}, owner);
      },
      nb::sig("def writable(address: int, size: int, owner: object, /) -> typing.Any"));
}

void bind_csv(nb::module_& module) {
  module.def("leading_csv_rows", [](const nb::bytes& text, char delimiter, std::size_t bytes) {
    const CsvRows rows = leading_csv_rows({text.c_str(), text.size()}, delimiter, bytes);
    return std::tuple(rows.size, rows.has_blank_rows, rows.stray_quote);
  });
  module.def("without_blank_rows", [](const nb::bytes& text, char delimiter) {
    return to_bytes(without_blank_rows({text.c_str(), text.size()}, delimiter));
  });
}

}  // namespace

void bind_data(nb::module_& module) {
  bind_shares(module);
  bind_feed(module);
  bind_csv(module);
}

}  // namespace stretto
