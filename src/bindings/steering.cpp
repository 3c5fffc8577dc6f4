// Steering a run, and what its reruns have shown.
#include "engine/steering.h"

#include "bindings/bindings.h"
#include "control/run_handle.h"
#include "journal/reader.h"
#include "state/ranking.h"
#include "state/winner.h"

namespace stretto {
namespace {

using NamedDomains = std::vector<std::pair<std::string, Space>>;

std::vector<DomainChange> changes_in(NamedDomains domains) {
  std::vector<DomainChange> changes;
  for (auto& [name, domain] : domains) changes.push_back({std::move(name), std::move(domain)});
  return changes;
}

void bind_run_handle(nb::module_& module) {
  nb::enum_<Order>(module, "Order")
      .value("STOP", Order::stop)
      .value("HOLD", Order::hold)
      .value("RUN_ON", Order::run_on);
  nb::class_<RunHandle::Answer>(module, "Answer").def_ro("trial", &RunHandle::Answer::trial);
  nb::class_<RunHandle>(module, "RunHandle")
      .def("__init__",
           [](RunHandle* self, const std::string& path) { new (self) RunHandle(locate_run(path)); })
      .def("order", &RunHandle::order, WithoutGil())
      .def("stop_run", &RunHandle::stop_run, WithoutGil())
      .def(
          "add",
          [](RunHandle& run, nb::handle values, nb::handle encode,
             const std::optional<std::string>& source) {
            const Value nested = to_value(values, encode);
            Dict flat;
            for (const auto& [name, value] : flatten(nested)) flat.push_back({name, *value});
            const nb::gil_scoped_release released;
            return run.add(flat, source);
          },
          nb::arg("values"), nb::arg("encode"), nb::arg("source").none())
      .def(
          "set",
          [](RunHandle& run, nb::handle settings, NamedDomains domains,
             const std::optional<std::vector<std::string>>& gpus) {
            Dict given = *to_value(settings, nb::none()).as<Dict>();
            const nb::gil_scoped_release released;
            return run.set(std::move(given), changes_in(std::move(domains)), gpus);
          },
          nb::arg("settings"), nb::arg("domains"), nb::arg("gpus").none());
  module.def("domain_changes", [](const std::string& path, NamedDomains domains) {
    const RunView view = RunView::open(locate_run(path));
    const SetInstruction change =
        domain_changes(view.state().settings().space, changes_in(std::move(domains)));
    check_instruction(view.state(), change, false);
    return change;
  });
  nb::class_<SetInstruction>(module, "SetInstruction");
}

void bind_winner(nb::module_& module) {
  nb::class_<Estimate>(module, "Estimate")
      .def_ro("mean", &Estimate::mean)
      .def_ro("low", &Estimate::low)
      .def_ro("high", &Estimate::high);
  nb::class_<Winner>(module, "Winner")
      .def_prop_ro("first", [](const Winner& it) { return index_of(it.finalist.first); })
      .def_prop_ro("values", [](const Winner& it) { return it.finalist.values; })
      .def_ro("value", &Winner::value)
      .def_ro("gain", &Winner::gain)
      .def_ro("is_starting_config", &Winner::is_starting_config)
      .def_prop_ro("beats_starting_config", &Winner::beats_starting_config);
  module.def("winner_of", [](const RunView& view) {
    const auto lock = view.lock();
    return std::pair(winner_of(view.state()), winner_text(view.state()));
  });
  module.def("unmet_constraints", [](const RunView& view) {
    const auto lock = view.lock();
    return unmet_constraints(view.state());
  });
}

}  // namespace

void bind_steering(nb::module_& module) {
  bind_run_handle(module);
  bind_winner(module);
}

}  // namespace stretto
