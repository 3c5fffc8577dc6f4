// Searchers across the boundary: a Python one in a run, and a native one in Python's hands.

#include "bindings/search.h"

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <cmath>

#include "control/study.h"
#include "core/error.h"
#include "results/result.h"
#include "results/run_view.h"
#include "search/feed.h"
#include "space/sample.h"
#include "view/front.h"

namespace stretto {
namespace {

class PythonSearcher final : public Searcher {
 public:
  PythonSearcher(Settings settings, nb::handle adapter, nb::handle encode, nb::handle decode)
      : settings_(std::move(settings)), adapter_(adapter), encode_(encode), decode_(decode) {
    require(!contains(settings_.space, SpaceKind::grid),
            "A searcher that is written in Python cannot follow a grid_search. Use tune.choice "
            "for that parameter, or leave search_alg out.");
  }

  // What the searcher leaves out is as param_space has it, or is drawn from there.
  Suggestion suggest(TrialId trial) override {
    const Gil gil;
    const nb::object answer = adapter_.attr("suggest")(id_of(trial));
    if (answer.is_none()) return NoSuggestion::not_yet;
    if (nb::isinstance<nb::str>(answer)) return NoSuggestion::never_again;
    Random random = random_for(settings_.search_seed, SeedUse::suggestion, index_of(trial));
    Value config = sample(settings_.space, 0, random);
    merge_into(config, to_value(answer, encode_));
    return config;
  }

  bool learns() const override { return true; }

  void on_created(TrialId trial, const Value& config) override {
    const Gil gil;
    adapter_.attr("on_created")(id_of(trial), to_python(config, decode_));
  }

  void on_report(TrialId trial, const Report& report) override {
    const Gil gil;
    adapter_.attr("on_result")(id_of(trial), report.sequence,
                               to_python(result_of(report, {id_of(trial)}), decode_));
  }

  void on_ended(TrialId trial, TrialEnd end) override {
    if (end == TrialEnd::paused) return;
    const Gil gil;
    adapter_.attr("on_ended")(id_of(trial), end == TrialEnd::failed);
  }

 private:
  std::string id_of(TrialId trial) const { return trial_id_text(settings_, trial); }

  Settings settings_;
  nb::handle adapter_;
  nb::handle encode_;
  nb::handle decode_;
};

// Numbers its trials from 0.
class Standalone {
 public:
  explicit Standalone(const Settings& settings) : searcher_(make_searcher(settings)) {}

  AnyObject suggest(nb::handle decode) {
    const TrialId trial{count_};
    const Value config = std::get<Value>(searcher_->suggest(trial));
    searcher_->on_created(trial, config);
    ++count_;
    return to_python(config, decode);
  }

  void on_report(std::uint32_t trial, std::uint64_t sequence, nb::handle metrics,
                 nb::handle encode) {
    searcher_->on_report(TrialId{trial},
                         {.sequence = sequence, .metrics = to_value(metrics, encode)});
  }

  void on_ended(std::uint32_t trial, bool failed) {
    searcher_->on_ended(TrialId{trial}, failed ? TrialEnd::failed : TrialEnd::completed);
  }

 private:
  std::unique_ptr<Searcher> searcher_;
  std::uint32_t count_ = 0;
};

std::vector<std::uint32_t> pareto_trials(RunView& view, const Spec& wanted) {
  const auto lock = view.lock();
  const RunState& run = view.state();
  SearchTask task = search_task(run.settings());
  if (wanted.option("metric") != nullptr || wanted.option("mode") != nullptr) task = {wanted};
  const std::vector<Objective> objectives = search_objectives(task);
  require(!objectives.empty(),
          R"(A Pareto front needs metrics and their modes, as in metrics=["loss", "accuracy"], )"
          R"(modes=["min", "max"].)");
  std::vector<std::uint32_t> trials;
  for (const Trial* trial : front_of(run, objectives)) trials.push_back(index_of(trial->id));
  require(!trials.empty(),
          "No trial's last report has a number for each of these metrics. The "
          "trials reported: {}.",
          join_some(view.metric_names(), 20));
  return trials;
}

}  // namespace

std::shared_ptr<Searcher> python_searcher(const Settings& settings, nb::handle adapter,
                                          nb::handle encode, nb::handle decode) {
  return make_searcher(search_task(settings),
                       std::make_unique<PythonSearcher>(settings, adapter, encode, decode));
}

void bind_search(nb::module_& module) {
  nb::class_<Standalone>(module, "Searcher")
      .def(nb::init<const Settings&>())
      .def("suggest", &Standalone::suggest)
      .def("on_result", &Standalone::on_report)
      .def("on_ended", &Standalone::on_ended);
  nb::class_<Study>(module, "Study")
      .def(nb::init<const Settings&>())
      .def("ask", [](Study& study) { return number_of(study.ask()); })
      .def("best", [](const Study& study) { return number_of(study.best()); })
      .def("config",
           [](const Study& study, std::uint32_t trial, nb::handle decode) -> AnyObject {
             return to_python(study.config(TrialId{trial}), decode);
           })
      .def("value",
           [](const Study& study, std::uint32_t trial) { return study.value(TrialId{trial}); })
      .def("report", [](Study& study, std::uint32_t trial,
                        double value) { return study.report(TrialId{trial}, value); })
      .def(
          "tell",
          [](Study& study, std::uint32_t trial, std::optional<double> value) {
            study.tell(TrialId{trial}, value);
          },
          nb::arg("trial"), nb::arg("value").none())
      .def("fail", [](Study& study, std::uint32_t trial) { study.fail(TrialId{trial}); });
  module.def("pareto_trials", pareto_trials);
  module.def("search_objectives",
             [](const Settings& settings) { return search_objectives(search_task(settings)); });
}

}  // namespace stretto
