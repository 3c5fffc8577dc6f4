#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/ids.h"
#include "core/value.h"
#include "place/request.h"

namespace stretto {

namespace nb = nanobind;

using Gil = nb::gil_scoped_acquire;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

using AnyObject = nb::typed<nb::object, nb::any>;
using AnyDict = nb::typed<nb::dict, nb::str, nb::any>;

// `encode(object)` is called for whatever is not plain data, and returns plain data or an Opaque.
// If it is None, such an object is refused.
Value to_value(nb::handle object, nb::handle encode);
// `decode(payload, shown)` rebuilds an Opaque. If it is None, `shown` stands in.
nb::object to_python(const Value& value, nb::handle decode);

// Bytes that are not UTF-8, as in a trial's output, are replaced.
nb::str to_str(std::string_view utf8);
// A file's name or a variable need not be UTF-8, so this decodes as os.fsdecode does.
nb::str as_os_text(const std::string& bytes);
nb::bytes to_bytes(std::string_view bytes);
std::string from_bytes(nb::handle bytes);
AnyDict to_dict(const Resources& resources);
std::optional<std::uint32_t> number_of(std::optional<TrialId> trial);

// The last reference may be dropped without the GIL.
std::shared_ptr<nb::object> hold_on_any_thread(nb::object object);

class Store;
std::shared_ptr<Store> python_store(nb::object store);

void bind_cluster(nb::module_& module);
void bind_values(nb::module_& module);
void bind_settings(nb::module_& module);
void bind_results(nb::module_& module);
void bind_controller(nb::module_& module);
void bind_steering(nb::module_& module);
void bind_definitions(nb::module_& module);
void bind_data(nb::module_& module);
void bind_worker(nb::module_& module);
void bind_replay(nb::module_& module);

}  // namespace stretto
