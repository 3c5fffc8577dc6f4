// Running a controller from Python, with the hooks that call back into it.
#include "control/controller.h"

#include <nanobind/stl/shared_ptr.h>

#include "bindings/results.h"
#include "bindings/search.h"
#include "control/mounted_store.h"
#include "core/overloaded.h"
#include "results/names.h"

namespace stretto {
namespace {

const char* callback_for(const StatusChanged& change) {
  if (change.status == TrialStatus::terminated) return "complete";
  if (change.status == TrialStatus::failed) return "error";
  return change.failure ? "recover" : nullptr;
}

// (what happened, the trial's number, the result or the checkpoint's name).
nb::list callback_events(const RunState& run, const std::vector<Entry>& entries,
                         nb::handle decode) {
  nb::list events;
  const auto add = [&](const char* what, TrialId trial, const auto& detail) {
    if (what != nullptr) events.append(nb::make_tuple(what, index_of(trial), detail));
  };
  for (const Entry& entry : entries) {
    std::visit(Overloaded{
                   [&](const AttemptPlaced& placed) {
                     add("start", placed.trial, nb::none());
                     if (!placed.wakes && run.trial(placed.trial).resume_point() != nullptr)
                       add("restore", placed.trial, nb::none());
                   },
                   [&](const Reported& reported) {
                     add("result", reported.trial,
                         result_dict(run, reported.trial, reported.report, decode));
                     if (const auto& index = reported.report.checkpoint)
                       add("checkpoint", reported.trial, checkpoint_name(*index));
                   },
                   [&](const CheckpointAdded& added) {
                     add("checkpoint", added.trial, checkpoint_name(added.index));
                   },
                   [&](const StatusChanged& change) {
                     add(callback_for(change), change.trial, nb::none());
                   },
                   [](const auto&) {},
               },
               entry.fact);
  }
  return events;
}

// `hooks` is a stretto.tune._driver.hooks.Hooks, in which a hook that is not needed is None.
class PythonRun final : private FrontEnd, private FrontEndScheduler {
 public:
  PythonRun(const Settings& settings, RunOptions options, nb::object hooks)
      : hooks_(std::move(hooks)) {
    options.console.print = [this](Stream stream, const std::string& lines) {
      const Gil gil;
      hooks_.attr("print")(stream == Stream::err, to_str(lines));
    };
    options.console.show = [this](const std::string& frame) {
      const Gil gil;
      hooks_.attr("show")(to_str(frame));
    };
    options.pickle_config = [this](const Value& config) {
      const Gil gil;
      return from_bytes(
          hooks_.attr("pickle_config")(to_python(config, hooks_.attr("decode_for_params"))));
    };
    if (const nb::object searcher = hook("searcher"))
      options.searcher = python_searcher(settings, searcher, encode_, decode_);
    needs_ = {should_stop_ || allocate_, observe_.is_valid(),
              nb::cast<bool>(hooks_.attr("observes_first"))};
    FrontEnd& frontend = *this;
    const nb::gil_scoped_release unlocked;
    controller_ = std::make_unique<Controller>(settings, std::move(options), frontend);
  }

  RunView view() const { return controller_->view(); }

  void run() {
    const nb::gil_scoped_release unlocked;
    run_ = &view().state();
    controller_->run();
  }

  // Gives the lease back, since a traceback may keep this object alive.
  void close() {
    // A searcher's thread may be waiting for the GIL.
    const nb::gil_scoped_release unlocked;
    controller_.reset();
  }

 private:
  // Null for a hook that is None, so that it can be tested without the GIL.
  nb::object hook(const char* name) const {
    nb::object found = hooks_.attr(name);
    return found.is_none() ? nb::object() : found;
  }

  Needs needs() const override { return needs_; }

  void complete(Value& config, bool is_clone, Random& seeds) override {
    const auto pass_through = [&](const nb::object& function) {
      const Gil gil;
      config = to_value(function(to_python(config, decode_), seeds.bits()), encode_);
    };
    if (complete_config_) pass_through(complete_config_);
    if (is_clone && explore_) pass_through(explore_);
  }

  std::optional<Request> request_for(const Value& config) override {
    if (!request_for_) return std::nullopt;
    const Gil gil;
    return nb::cast<Request>(request_for_(to_python(config, decode_)));
  }

  Names names_for(const TrialCreated& draft) override {
    Names names;
    const auto ask = [&](const nb::object& creator) {
      const Gil gil;
      return nb::cast<std::string>(creator(run_->id_of(draft.trial),
                                           experiment_tag(*run_, draft.trial, draft.config),
                                           names.name, to_python(draft.config, decode_)));
    };
    if (name_for_) names.name = ask(name_for_);
    if (directory_for_) names.directory = ask(directory_for_);
    return names;
  }

  Review review(TrialId trial, const Report& report) override {
    const Gil gil;
    const auto result = [&] { return result_dict(*run_, trial, report, decode_); };
    if (should_stop_ && nb::cast<bool>(should_stop_(run_->id_of(trial), result()))) return {true};
    if (!allocate_) return {};
    return {false, nb::cast<std::optional<Request>>(allocate_(index_of(trial), result()))};
  }

  std::vector<TrialId> observe(const std::vector<Entry>& entries) override {
    const Gil gil;
    return trials_in(observe_(callback_events(*run_, entries, decode_)));
  }

  std::optional<Ending> should_end() override {
    const Gil gil;
    const auto why = nb::cast<std::string>(hooks_.attr("should_end")());
    if (why.empty()) return std::nullopt;
    if (why == "drain") return Ending::drained;
    return why == "stopper" ? Ending::stopper : Ending::interrupted;
  }

  FrontEndScheduler* scheduler() override { return scheduler_ ? this : nullptr; }

  void tell(const Entry& entry) override {
    if (const auto* created = std::get_if<TrialCreated>(&entry.fact)) {
      const Gil gil;
      scheduler_.attr("on_created")(index_of(created->trial));
    } else if (const auto* change = std::get_if<StatusChanged>(&entry.fact);
               change != nullptr &&
               (!change->suspended || change->status != TrialStatus::pending)) {
      const Gil gil;
      scheduler_.attr("on_status")(index_of(change->trial), name_of(change->status),
                                   is_full_course(change->reason), change->failure.has_value());
    }
  }

  Verdict judge(TrialId trial, const Report& report) override {
    const Gil gil;
    return nb::cast<Verdict>(
        scheduler_.attr("judge")(index_of(trial), result_dict(*run_, trial, report, decode_)));
  }

  Chosen choose() override {
    const Gil gil;
    const nb::object answer = scheduler_.attr("choose")();
    Chosen chosen{.to_stop = trials_in(answer[1])};
    if (!answer[0].is_none()) chosen.to_run = TrialId{nb::cast<std::uint32_t>(answer[0])};
    return chosen;
  }

  static std::vector<TrialId> trials_in(const nb::object& numbers) {
    std::vector<TrialId> trials;
    for (const nb::handle number : numbers)
      trials.push_back(TrialId{nb::cast<std::uint32_t>(number)});
    return trials;
  }

  nb::object hooks_;
  nb::object encode_ = hook("encode");
  nb::object decode_ = hook("decode");
  nb::object complete_config_ = hook("complete_config");
  nb::object explore_ = hook("explore");
  nb::object request_for_ = hook("request_for");
  nb::object name_for_ = hook("name_for");
  nb::object directory_for_ = hook("directory_for");
  nb::object should_stop_ = hook("should_stop");
  nb::object allocate_ = hook("allocate");
  nb::object observe_ = hook("observe");
  nb::object scheduler_ = hook("scheduler");
  Needs needs_;
  const RunState* run_ = nullptr;
  std::unique_ptr<Controller> controller_;
};

ConsoleStyle parse_style(std::string_view name) {
  if (name == "quiet") return ConsoleStyle::quiet;
  if (name == "terminal") return ConsoleStyle::terminal;
  return name == "notebook" ? ConsoleStyle::notebook : ConsoleStyle::plain;
}

}  // namespace

void bind_controller(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions")
      .def(nb::init())
      .def_rw("folder", &RunOptions::folder)
      .def_rw("change", &RunOptions::change)
      .def_rw("most_trials", &RunOptions::most_trials)
      .def_rw("platform", &RunOptions::platform)
      .def("set_fleet",
           [](RunOptions& options, std::string agent, std::vector<std::string> worker,
              std::vector<std::string> kept, std::vector<std::string> environment, int objects_fd,
              bool reuse, bool needs_are_known) {
             options.fleet = {
                 {std::move(agent)}, std::move(worker), std::move(environment), objects_fd, reuse,
                 needs_are_known,    std::move(kept)};
           })
      .def(
          "set_store",
          [](RunOptions& options, nb::object store, std::string address, double period_s,
             double patience_s) {
            options.store = store.is_none()
                                ? mounted_store(run_named_by(options.folder).folder)
                                : StoreOptions{python_store(std::move(store)), std::move(address)};
            options.store.period_s = period_s;
            options.store.patience_s = patience_s;
          },
          nb::arg("store").none(), nb::arg("address"), nb::arg("period_s"), nb::arg("patience_s"))
      .def_rw("ignores_config", &RunOptions::ignores_config)
      .def("set_resume",
           [](RunOptions& options, bool unfinished, bool resume_errored, bool restart_errored) {
             options.resume = {unfinished, resume_errored, restart_errored};
           })
      .def("set_files",
           [](RunOptions& options, bool tensorboard, std::string out, std::string err,
              bool always_create) {
             options.files = {tensorboard, {std::move(out), std::move(err)}, always_create};
           })
      .def("set_console", [](RunOptions& options, std::string_view style, bool colour, bool echo,
                             std::vector<std::string> metrics, std::vector<std::string> parameters,
                             double status_interval_s) {
        options.console = {parse_style(style),
                           colour,
                           echo,
                           {std::move(metrics), std::move(parameters)},
                           status_interval_s};
      });

  nb::class_<PythonRun>(module, "Controller")
      .def(nb::init<const Settings&, RunOptions, nb::object>())
      .def("view", &PythonRun::view)
      .def("run", &PythonRun::run)
      .def("close", &PythonRun::close);
}

}  // namespace stretto
