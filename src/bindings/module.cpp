#include "bindings/bindings.h"
#include "bindings/search.h"
#include "core/error.h"
#include "journal/settings.h"

namespace stretto {
namespace {

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::resources: return "ResourceError";
    case ErrorKind::storage: return "StorageError";
    case ErrorKind::corrupt: return "JournalError";
    case ErrorKind::in_use: return "ExperimentInUseError";
    default: return "TuneError";
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        error.kind() == ErrorKind::invalid
            ? nb::borrow(PyExc_ValueError)
            : nb::module_::import_("stretto.exceptions").attr(exception_name(error.kind()));
    PyErr_SetObject(type.ptr(), to_str(spell_settings(error.marked(), Spelling::python)).ptr());
  }
}

}  // namespace
}  // namespace stretto

NB_MODULE(_core, module) {
  // A notebook or a daemon thread may rightly hold results when the interpreter ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(stretto::translate);
  module.attr("VERSION") = STRETTO_VERSION;
  stretto::bind_values(module);
  stretto::bind_settings(module);
  stretto::bind_cluster(module);
  stretto::bind_results(module);
  stretto::bind_search(module);
  stretto::bind_steering(module);
  stretto::bind_controller(module);
  stretto::bind_worker(module);
  stretto::bind_replay(module);
  stretto::bind_definitions(module);
  stretto::bind_data(module);
}
