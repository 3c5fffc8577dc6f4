// What trials that ask for their own parameters need: saying so, and being read back.
#include "bindings/bindings.h"
#include "control/stored_study.h"
#include "results/run_view.h"
#include "search/pareto.h"
#include "space/edit.h"
#include "worker/session.h"

namespace stretto {
namespace {

// Its outcome, its config, its notes, and the metrics of each report.
AnyObject defined_trial(RunView& view, std::uint32_t index, nb::handle decode) {
  const Trial& trial = view.state().trial(TrialId{index});
  List reports;
  for (Report& report : view.reports(trial.id)) reports.push_back(std::move(report.metrics));
  const std::string outcome(trial.is_final() ? name_of(trial.outcome()) : name_of(trial.status));
  return to_python(
      Tuple{{outcome, trial.config, trial.notes ? *trial.notes : Value(), std::move(reports)}},
      decode);
}

void bind_stored_study(nb::module_& module) {
  using Index = std::uint32_t;
  nb::class_<StoredStudy>(module, "StoredStudy")
      .def(nb::init<Settings, const std::string&>())
      .def("ask", [](StoredStudy& study, bool again) { return number_of(study.ask(again)); })
      .def("add",
           [](StoredStudy& study, const AnyDict& values, nb::handle encode, bool is_whole) {
             return index_of(study.add(*to_value(values, encode).as<Dict>(), is_whole));
           })
      .def("config",
           [](const StoredStudy& study, Index trial, nb::handle decode) -> AnyObject {
             return to_python(study.config(TrialId{trial}), decode);
           })
      .def("define",
           [](StoredStudy& study, Index trial, TrialDefined said) {
             said.trial = TrialId{trial};
             study.define(std::move(said));
           })
      .def("report",
           [](StoredStudy& study, Index trial, const AnyDict& metrics) {
             return study.report(TrialId{trial}, to_value(metrics, nb::none()));
           })
      .def(
          "end",
          [](StoredStudy& study, Index trial, std::optional<Failure> failure) {
            study.end(TrialId{trial}, std::move(failure));
          },
          nb::arg("trial"), nb::arg("failure").none())
      .def("rest", &StoredStudy::rest);
}

}  // namespace

void bind_definitions(nb::module_& module) {
  module.attr("FIXED_KEY") = kFixedKey;
  nb::enum_<TrialDefined::End>(module, "DefinedEnd")
      .value("NONE", TrialDefined::End::none)
      .value("ENDED", TrialDefined::End::ended)
      .value("PRUNED", TrialDefined::End::pruned)
      .value("CAUGHT", TrialDefined::End::caught);
  nb::class_<TrialDefined>(module, "TrialDefined")
      .def("__init__",
           [](TrialDefined* self, const AnyDict& values,
              const std::vector<std::pair<std::string, Space>>& domains, TrialDefined::End end,
              double violation, const AnyDict& notes, nb::handle encode) {
             TrialDefined said{{},        to_value(values, encode), {}, end,
                               violation, to_value(notes, encode)};
             for (const auto& [name, domain] : domains) said.domains.push_back({name, domain});
             new (self) TrialDefined(std::move(said));
           });
  module.def(
      "define_trial", [](Session& session, TrialDefined said) { session.define(std::move(said)); },
      WithoutGil());
  module.def("advises_stop", &Session::advises_stop);
  module.def("defined_trial", defined_trial);
  module.def("catch_up", &RunView::catch_up);
  module.def("pareto_front", pareto_front);
  bind_stored_study(module);
}

}  // namespace stretto
