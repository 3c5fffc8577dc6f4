// Where trials run and results are kept, with the launchers and stores that Python provides.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "control/destination.h"
#include "control/mounted_store.h"
#include "control/new_run.h"
#include "control/working_copy.h"
#include "core/error.h"
#include "fleet/helper_launcher.h"
#include "fleet/reservation.h"
#include "os/files.h"
#include "os/lease.h"
#include "worker/module_pack.h"
#include "worker/source_copy.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;

// Calls and lets go of a Python object from any thread.
class Held {
 public:
  explicit Held(nb::object object) : object_(hold_on_any_thread(std::move(object))) {}

  // An OSError becomes an Error of kind `storage`.
  template <typename Result = void>
  Result call(const char* method, const auto&... arguments) const {
    const Gil gil;
    try {
      const nb::object result = object_->attr(method)(arguments...);
      if constexpr (!std::is_void_v<Result>) return nb::cast<Result>(result);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_OSError)) throw;
      fail(ErrorKind::storage, "{}", nb::str(error.value()).c_str());
    }
  }

 private:
  std::shared_ptr<nb::object> object_;
};

class PythonLauncher final : public Launcher {
 public:
  explicit PythonLauncher(nb::object launcher) : launcher_(std::move(launcher)) {}

  void start(const AgentConnectInfo& connect_info) override {
    launcher_.call("start", connect_info.arguments, connect_info.secret);
  }
  LauncherStatus poll(const Demand& demand) override {
    const Gil gil;
    return launcher_.call<LauncherStatus>("poll", nb::cast(demand, nb::rv_policy::copy));
  }
  void stop() override { launcher_.call("stop"); }

 private:
  Held launcher_;
};

class PythonStore final : public Store {
 public:
  explicit PythonStore(nb::object store) : store_(std::move(store)) {}

  std::map<std::string, std::uint64_t> list() override {
    return store_.call<std::map<std::string, std::uint64_t>>("sizes");
  }
  void upload(const std::string& name, std::uint64_t size) override {
    store_.call("upload", name, size);
  }
  void download(const std::string& name) override { store_.call("download", name); }
  std::string read(const std::string& name) override {
    return store_.call<std::string>("read_text", name);
  }
  void write(const std::string& name, const std::string& contents) override {
    store_.call("write_text", name, contents);
  }
  void remove(const std::string& name) override { store_.call("remove", name); }

 private:
  Held store_;
};

nb::dict by_path(const std::map<std::string, std::string>& files) {
  nb::dict converted;
  for (const auto& [path, contents] : files) converted[as_os_text(path)] = to_bytes(contents);
  return converted;
}

// `make` is given the address. It returns a launcher, or the command of a helper that serves one.
auto python_ray_launcher(nb::object make) {
  return [held = hold_on_any_thread(std::move(make))](
             const std::string& address) -> std::shared_ptr<Launcher> {
    const Gil gil;
    nb::object made = (*held)(address);
    if (nb::isinstance<nb::list>(made))
      return make_helper_launcher(nb::cast<std::vector<std::string>>(made));
    return std::make_shared<PythonLauncher>(std::move(made));
  };
}

void bind_platform(nb::module_& module) {
  nb::class_<BatchJob>(module, "BatchJob").def_ro("is_extra_task", &BatchJob::is_extra_task);
  nb::class_<Platform>(module, "Platform")
      .def_static(
          "find",
          [](std::string address, nb::object make_ray_launcher, std::optional<double> cpus,
             std::optional<double> gpus, std::optional<double> memory,
             const std::optional<NamedQuantities>& custom, std::optional<double> timeout_s,
             std::optional<double> wait_s) {
            const NodeTimeouts usual;
            return find_platform(
                {std::move(address),
                 {cpus, gpus, memory, custom.value_or(NamedQuantities{})},
                 {timeout_s.value_or(usual.silence_s), wait_s.value_or(usual.wait_s)},
                 python_ray_launcher(std::move(make_ray_launcher))});
          },
          "address"_a, "make_ray_launcher"_a, "cpus"_a = nb::none(), "gpus"_a = nb::none(),
          "memory"_a = nb::none(), "custom"_a = nb::none(), "node_timeout_s"_a = nb::none(),
          "node_wait_s"_a = nb::none())
      .def_prop_ro("nodes", &Platform::nodes)
      .def_prop_ro("spans_machines", &Platform::spans_machines)
      .def_prop_ro("ray_address", &Platform::ray_address)
      .def_prop_ro("job", &Platform::job)
      .def("serve_as_extra_task", &Platform::serve_as_extra_task, WithoutGil());
  module.def("total_of",
             [](const std::vector<NodeSpec>& nodes) { return cluster_of(nodes).total(); });
}

void bind_destination(nb::module_& module) {
  module.attr("DEFAULT_STORAGE") = kDefaultStorage;
  module.def("new_id_prefix", new_id_prefix);
  nb::class_<Destination>(module, "Destination")
      .def(
          "__init__",
          [](Destination* destination, std::string root, nb::object store, nb::object fetch,
             const std::string& name, const std::string& trainable,
             const std::optional<BatchJob>& job) {
            auto kept_in =
                store.is_none() ? mounted_store(root).store : python_store(std::move(store));
            RunStorage storage{
                std::move(root), std::move(kept_in),
                [fetch = std::move(fetch)](const std::string& folder) { fetch(folder); }};
            new (destination) Destination(std::move(storage), name, trainable, job);
          },
          "root"_a, "store"_a.none(), "fetch"_a, "name"_a, "trainable"_a, "job"_a.none())
      .def_prop_ro("folder", &Destination::folder)
      .def_prop_ro("was_begun", &Destination::was_begun)
      .def("write_note", [](const Destination& destination, std::string folder, std::uint32_t run) {
        destination.write_note({std::move(folder), run});
      });
}

void bind_files(nb::module_& module) {
  module.def("has_driver",
             [](const std::string& folder) { return Lease::is_held(lock_file(folder)); });
  module.def("cache_directory", cache_directory);
  module.def("mounted_copies", mounted_copies);
  module.def("place_to_write", place_to_write);
  module.def("fetch_from_mount", fetch_from_mount);
  module.def("without_local_scheme", without_local_scheme);
  module.def("reconcile", [](const std::string& folder,
                             const std::map<std::string, std::uint64_t>& stored, nb::handle read) {
    return reconcile(folder, stored, [&](const std::string& name, std::uint64_t size) {
      const nb::object start = read(name, size);
      return start.is_none() ? std::string() : from_bytes(start);
    });
  });
  module.def("pack_modules", [](std::vector<std::string> roots, std::vector<std::string> whole,
                                std::vector<std::string> excludes, std::set<std::string> imported) {
    return to_bytes(pack_modules(
        {std::move(roots), std::move(whole), std::move(excludes), std::move(imported)}));
  });
  module.def("copy_sources",
             [](const std::vector<std::string>& roots, const std::vector<std::string>& imported,
                const std::set<std::string>& names) {
               const SourceCopy copy = copy_sources(roots, imported, names);
               return std::pair(by_path(copy.used), by_path(copy.spare));
             });
  module.def("sha256_of", [](const nb::bytes& contents) {
    return sha256_of({contents.c_str(), contents.size()});
  });
  module.def("git_commit", git_commit);
  module.def("unpack_modules", [](const nb::bytes& pack, const std::string& scratch) {
    return unpack_modules({pack.c_str(), pack.size()}, scratch);
  });
}

}  // namespace

std::shared_ptr<Store> python_store(nb::object store) {
  return std::make_shared<PythonStore>(std::move(store));
}

void bind_cluster(nb::module_& module) {
  nb::class_<NodeSpec>(module, "NodeSpec")
      .def("__init__",
           [](NodeSpec* node, std::string name, const NamedQuantities& quantities) {
             new (node) NodeSpec(node_with(std::move(name), quantities));
           })
      .def_ro("hostname", &NodeSpec::hostname)
      .def_ro("resources", &NodeSpec::resources);
  nb::class_<LauncherStatus>(module, "LauncherStatus")
      .def(nb::init<std::vector<NodeSpec>, bool, bool, std::string>(), "offers"_a, "grows"_a,
           "over"_a, "said"_a);
  const nb::class_<Demand> demand_class(module, "Demand");
  module.def("parts_to_reserve", parts_to_reserve);
  module.def("requests_for_autoscaler",
             [](const std::vector<NodeSpec>& held, const Demand& demand) {
               std::vector<std::pair<std::vector<Resources>, bool>> groups;
               for (const Request& request : requests_for_autoscaler(held, demand)) {
                 groups.emplace_back(std::vector(request.processes(), request.each),
                                     request.spread == Spread::strict_spread);
               }
               return groups;
             });
  bind_platform(module);
  bind_destination(module);
  bind_files(module);
  module.def("serve_launcher", [](nb::object object) {
    PythonLauncher launcher(std::move(object));
    const nb::gil_scoped_release unlocked;
    serve_launcher(launcher);
  });
}

}  // namespace stretto
