// Reading a run. Trials are addressed by their number.
#include "bindings/results.h"

#include <nanobind/stl/tuple.h>

#include <ranges>

#include "control/new_run.h"
#include "control/uploader.h"
#include "core/text.h"
#include "journal/reader.h"
#include "os/files.h"
#include "report/page.h"
#include "report/summary.h"
#include "results/names.h"
#include "results/result.h"
#include "state/ranking.h"
#include "state/waiting.h"
#include "view/findings.h"

namespace stretto {
namespace {

// What Python needs of a trial, copied at one moment.
struct TrialInfo {
  std::string id;
  std::string name;
  std::string path;
  std::string_view status;
  std::string_view outcome;
  Resources request;
  std::optional<Failure> failure;
  bool can_pause = false;
};

TrialInfo info_of(const RunView& view, const Trial& trial) {
  const RunState& run = view.state();
  TrialInfo info{run.id_of(trial.id),
                 run.name_of(trial),
                 trial.path_in(view.location().folder),
                 name_of(trial.status),
                 name_of(outcome_in(run, trial)),
                 trial.granted().total()};
  info.can_pause = trial.last && trial.last->can_pause;
  if (trial.failure) info.failure = *trial.failure;
  return info;
}

// The newest that has not been deleted by hand. A store's working copy may have none at all.
std::optional<std::string> newest_checkpoint(RunView& view, const Trial& trial, bool is_local) {
  for (const KeptCheckpoint& kept : std::views::reverse(trial.checkpoints)) {
    std::string name = checkpoint_name(kept.index);
    if (!is_local || path_exists(format("{}/{}", trial.path_in(view.location().folder), name)))
      return name;
  }
  return std::nullopt;
}

// Binds a function of one trial, which runs while the driver keeps still.
template <typename Result, typename... Args>
auto of_trial(Result (*read)(RunView&, const Trial&, Args...)) {
  return [read](RunView& view, std::uint32_t index, Args... args) {
    const auto lock = view.lock();
    return read(view, view.state().trial(TrialId{index}), args...);
  };
}

template <typename Result, typename... Args>
auto of_run(Result (*read)(RunView&, Args...)) {
  return [read](RunView& view, Args... args) {
    const auto lock = view.lock();
    return read(view, args...);
  };
}

std::vector<AnyDict> results_of(RunView& view, const Trial& trial, bool with_checkpoint_only,
                                nb::handle decode) {
  std::vector<AnyDict> results;
  for (const Report& report :
       with_checkpoint_only ? view.checkpointed_reports(trial.id) : view.reports(trial.id)) {
    results.push_back(result_dict(view.state(), trial.id, report, decode));
  }
  return results;
}

void bind_records(nb::module_& module) {
  nb::class_<Failure>(module, "Failure")
      .def_prop_ro("kind", [](const Failure& failure) { return name_of(failure.kind); })
      .def_rw("rank", &Failure::rank)
      .def_prop_ro("summary", [](const Failure& failure) { return to_str(failure.summary()); })
      .def_prop_ro("details", [](const Failure& failure) { return to_str(failure.details()); })
      .def_prop_ro("payload", [](const Failure& failure) { return to_bytes(failure.payload); });

  nb::class_<TrialInfo>(module, "TrialInfo")
      .def_ro("id", &TrialInfo::id)
      .def_ro("name", &TrialInfo::name)
      .def_ro("path", &TrialInfo::path)
      .def_ro("status", &TrialInfo::status)
      .def_ro("request", &TrialInfo::request)
      .def_ro("can_pause", &TrialInfo::can_pause)
      .def_ro("outcome", &TrialInfo::outcome)
      .def_ro("failure", &TrialInfo::failure);
}

std::vector<AnyDict> findings_of(RunView& view) {
  std::vector<AnyDict> findings;
  for (const Finding& finding : view.state().findings()) {
    nb::list trials;
    for (const TrialId trial : finding.trials) trials.append(view.state().id_of(trial));
    findings.emplace_back(nb::dict());
    AnyDict& fields = findings.back();
    fields["code"] = to_str(finding.code);
    fields["evidence"] = to_str(finding.evidence);
    fields["fix"] = to_str(finding.fix);
    fields["details"] = to_str(finding.details);
    fields["trial_ids"] = nb::tuple(trials);
    fields["resolved"] = is_resolved(view.state(), finding);
  }
  return findings;
}

}  // namespace

AnyDict result_dict(const RunState& run, TrialId trial, const Report& report, nb::handle decode) {
  Dict result = result_of(report, origin_of(run, trial, report.node));
  set(result, "config", run.trial(trial).config_at(report.sequence));
  return nb::borrow<nb::dict>(to_python(std::move(result), decode));
}

void bind_results(nb::module_& module) {
  bind_records(module);
  module.attr("ADDED_KEYS") = added_keys();
  module.def("run_named_by", [](const std::string& path) {
    const RunLocation named = run_named_by(path);
    return std::pair(named.folder, named.run);
  });
  nb::class_<RunView>(module, "RunView")
      .def_static(
          "open",
          [](const std::string& folder, std::uint32_t run) {
            return RunView::open(
                locate_run(run == 0 ? folder : RunLocation{folder, run}.own_path()));
          },
          WithoutGil())
      .def_prop_ro("folder", [](const RunView& view) { return view.location().folder; })
      .def_prop_ro("run", [](const RunView& view) { return view.location().run; })
      .def("is_newest",
           [](const RunView& view) { return view.location().path() == view.location().folder; })
      .def_prop_ro("own_path", [](const RunView& view) { return view.location().own_path(); })
      .def("drop_checkpoints",
           [](const RunView& view) { drop_checkpoints(view.state(), view.location().folder); })
      .def("state", of_run(+[](RunView& view) { return state_of(view); }))
      .def("ran_out_of_time", of_run(+[](RunView& view) {
             const auto& ended = view.state().ended();
             return ended && ended->message == kOutOfTime;
           }))
      .def("started_afresh", of_run(+[](RunView& view) {
             const auto& ended = view.state().ended();
             return ended && ended->ending == Ending::started_afresh;
           }))
      .def("outcomes", of_run(+[](RunView& view) {
             std::vector<std::pair<std::string_view, std::size_t>> counts;
             for (const auto& [outcome, count] : count_outcomes(view.state()))
               counts.emplace_back(name_of(outcome), count);
             return counts;
           }))
      .def("newest_checkpoint", of_trial(newest_checkpoint))
      .def("would_resume", of_trial(+[](RunView&, const Trial& trial) {
             if (!trial.last) return trial.status != TrialStatus::terminated;
             return !trial.checkpoints.empty() && trial.checkpoints.back().would_be_loaded;
           }))
      .def("objective", of_run(+[](RunView& view) { return view.state().settings().objective; }))
      .def("page", of_run(+[](RunView& view) { return whole_page(view); }))
      .def("html", of_run(+[](RunView& view) { return notebook_html(status_now(view)); }))
      .def("trainable", of_run(+[](RunView& view) { return view.state().settings().trainable; }))
      .def("trial_count", of_run(+[](RunView& view) { return view.state().trials().size(); }))
      .def("terminated_count",
           of_run(+[](RunView& view) { return view.state().count(TrialStatus::terminated); }))
      .def("failed_trials", of_run(+[](RunView& view) {
             std::vector<std::uint32_t> failed;
             for (const Trial& trial : view.state().trials()) {
               if (trial.status == TrialStatus::failed) failed.push_back(index_of(trial.id));
             }
             return failed;
           }))

      .def("available", of_run(+[](RunView& view) -> std::optional<Resources> {
             if (!view.state().cluster().any_up()) return std::nullopt;
             return view.state().cluster().available();
           }))
      .def("queue_summary",
           of_run(+[](RunView& view) { return queue_summary(view.state(), view.live()); }))
      .def("findings", of_run(findings_of))
      .def("metric_names", of_run(+[](RunView& view) { return view.metric_names(); }))
      .def("best_trial", of_run(+[](RunView& view, const Objective& objective,
                                    std::string_view scope, bool finite) {
             return number_of(view.best_trial(objective, scope, finite));
           }))
      .def("info",
           of_trial(+[](RunView& view, const Trial& trial) { return info_of(view, trial); }))
      .def("tag", of_trial(+[](RunView& view, const Trial& trial) {
             return experiment_tag(view.state(), trial.id, trial.config);
           }))
      .def("waiting_reason", of_trial(+[](RunView& view, const Trial& trial) {
             return waiting_reason(view.state(), trial, view.live());
           }))
      .def("config", of_trial(+[](RunView&, const Trial& trial, nb::handle decode) -> AnyObject {
             return to_python(trial.shown_config(), decode);
           }))
      .def("resizes", of_trial(+[](RunView& view, const Trial& trial) {
             std::vector<std::tuple<Resources, Resources, std::string>> resizes;
             for (const Allocated& resized : view.state().resizes()) {
               if (resized.trial == trial.id && resized.former)
                 resizes.emplace_back(resized.former->total(), resized.request.total(),
                                      resized.reason);
             }
             return resizes;
           }))
      .def("rank_times", of_trial(+[](RunView&, const Trial& trial) {
             std::vector<std::tuple<double, double, std::uint64_t>> times;
             times.reserve(trial.rank_times.size());
             for (const RankTime& time : trial.rank_times)
               times.emplace_back(time.seconds, time.waited_for_data, time.rows);
             return times;
           }))
      .def("results", of_trial(results_of))
      .def("last_result", of_trial(+[](RunView& view, const Trial& trial,
                                       nb::handle decode) -> std::optional<AnyDict> {
             if (!trial.last) return std::nullopt;
             return result_dict(view.state(), trial.id, *trial.last, decode);
           }))
      .def("best_result",
           of_trial(+[](RunView& view, const Trial& trial, const Objective& objective,
                        bool with_checkpoint, nb::handle decode) -> std::optional<AnyDict> {
             const auto report = view.best_report(trial.id, objective, with_checkpoint);
             if (!report) return std::nullopt;
             return result_dict(view.state(), trial.id, *report, decode);
           }));
}

}  // namespace stretto
