// Where trials run and results are kept, with the launchers and stores that Python provides.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "control/frontend.h"
#include "control/working_copy.h"
#include "core/error.h"
#include "fleet/helper_launcher.h"
#include "fleet/reservation.h"
#include "os/lease.h"
#include "worker/module_pack.h"
#include "worker/source_copy.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;
using Gil = nb::gil_scoped_acquire;

// Calls and lets go of a Python object from any thread.
class Held {
 public:
  explicit Held(nb::object object) : object_(std::move(object)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    const Gil gil;
    object_.reset();
  }

  // An OSError becomes an Error of kind `storage`.
  template <typename Result = void>
  Result call(const char* method, const auto&... arguments) const {
    const Gil gil;
    try {
      const nb::object result = object_.attr(method)(arguments...);
      if constexpr (!std::is_void_v<Result>) return nb::cast<Result>(result);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_OSError)) throw;
      fail(ErrorKind::storage, "{}", nb::str(error.value()).c_str());
    }
  }

 private:
  nb::object object_;
};

class PythonLauncher final : public Launcher {
 public:
  explicit PythonLauncher(nb::object launcher) : launcher_(std::move(launcher)) {}

  std::string name() const override { return launcher_.call<std::string>("name"); }
  void start(const AgentConnectInfo& connect_info, const Demand& demand) override {
    launcher_.call("start", connect_info.arguments, connect_info.secret, Request(demand.request),
                   demand.trials);
  }
  LauncherStatus poll(const Demand& demand) override {
    return launcher_.call<LauncherStatus>("poll", Request(demand.request), demand.trials);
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

// A file's name need not be UTF-8.
nb::dict by_path(const std::map<std::string, std::string>& files) {
  nb::dict converted;
  for (const auto& [path, contents] : files)
    converted[nb::steal(PyUnicode_DecodeFSDefault(path.c_str()))] = to_bytes(contents);
  return converted;
}

void bind_files(nb::module_& module) {
  module.def("has_driver",
             [](const std::string& folder) { return Lease::is_held(lock_file(folder)); });
  module.def("set_ahead", set_ahead);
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
  nb::enum_<Reach>(module, "Reach")
      .value("USUAL", Reach::usual)
      .value("THIS_MACHINE", Reach::this_machine)
      .value("WIDEST", Reach::widest);
  nb::class_<Site>(module, "Site")
      .def("__init__",
           [](Site* site, std::vector<NodeSpec> nodes) { new (site) Site{std::move(nodes)}; })
      .def_static(
          "find",
          [](std::optional<double> cpus, std::optional<double> gpus, std::optional<double> memory,
             NamedQuantities custom,
             Reach reach) { return find_site({cpus, gpus, memory, std::move(custom)}, reach); },
          "cpus"_a.none(), "gpus"_a.none(), "memory"_a.none(), "custom"_a, "reach"_a)
      .def_ro("nodes", &Site::nodes)
      .def_ro("uses_srun", &Site::uses_srun)
      .def("total", [](const Site& site) { return cluster_of(site.nodes).total(); })
      .def(
          "set_patience",
          [](Site& site, std::optional<double> timeout_s, std::optional<double> wait_s) {
            require(timeout_s.value_or(1) >= 1, "node_timeout_s must be at least 1.");
            site.cluster.node_timeout_s = timeout_s.value_or(site.cluster.node_timeout_s);
            site.cluster.node_wait_s = wait_s.value_or(site.cluster.node_wait_s);
          },
          "timeout_s"_a.none(), "wait_s"_a.none())
      .def("with_helper",
           [](Site site, std::string name, std::vector<std::string> command) {
             site.cluster.launcher = make_helper_launcher(std::move(name), std::move(command));
             return site;
           })
      .def("with_launcher", [](Site site, nb::object launcher) {
        site.cluster.launcher = std::make_shared<PythonLauncher>(std::move(launcher));
        return site;
      });
  module.def("parts_to_reserve", [](std::vector<NodeSpec> free, const std::vector<NodeSpec>& held,
                                    Request request, std::uint64_t trials, bool needs_are_known) {
    return parts_to_reserve(std::move(free), held, {std::move(request), trials}, needs_are_known);
  });
  bind_files(module);
  module.def("serve_launcher", [](nb::object object) {
    PythonLauncher launcher(std::move(object));
    const nb::gil_scoped_release unlocked;
    serve_launcher(launcher);
  });
  module.def("is_extra_slurm_task", is_extra_slurm_task);
  module.def("slurm_job_key", slurm_job_key);
  module.def("slurm_job_was_requeued", slurm_job_was_requeued);
}

}  // namespace stretto
