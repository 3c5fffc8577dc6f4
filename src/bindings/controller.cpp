// Running a controller from Python, with the hooks that call back into it.
#include "control/controller.h"

#include <nanobind/stl/shared_ptr.h>

#include "bindings/results.h"
#include "bindings/search.h"
#include "core/overloaded.h"
#include "results/names.h"

namespace stretto {
namespace {

using Gil = nb::gil_scoped_acquire;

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
                     if (run.trial(placed.trial).resume_point() != nullptr)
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
class PythonRun {
 public:
  PythonRun(const Settings& settings, RunOptions options, nb::object hooks)
      : hooks_(std::move(hooks)), encode_(hooks_.attr("encode")), decode_(hooks_.attr("decode")) {
    options.console.print = [this](Stream stream, const std::string& lines) {
      const Gil gil;
      hooks_.attr("print")(stream == Stream::err, to_str(lines));
    };
    options.console.show = [this](const std::string& frame) {
      const Gil gil;
      hooks_.attr("show")(to_str(frame));
    };
    Hooks native = trial_hooks();
    add_run_hooks(native);
    if (has("scheduler")) add_scheduler_hooks(native);
    if (has("searcher"))
      native.searcher = python_searcher(settings, hooks_.attr("searcher"), encode_, decode_);
    const nb::gil_scoped_release unlocked;
    controller_ = std::make_unique<Controller>(settings, std::move(options), std::move(native));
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
  bool has(const char* hook) const { return !hooks_.attr(hook).is_none(); }

  std::function<std::string(const TrialCreated&)> naming_hook(const char* hook) {
    if (!has(hook)) return nullptr;
    return [this, hook](const TrialCreated& draft) {
      const Gil gil;
      return nb::cast<std::string>(hooks_.attr(hook)(
          run_->id_of(draft.trial), experiment_tag(*run_, draft.trial, draft.config), draft.name,
          to_python(draft.config, decode_)));
    };
  }

  std::function<Value(const Value&, std::uint64_t)> config_hook(const char* hook) {
    if (!has(hook)) return nullptr;
    return [this, hook](const Value& config, std::uint64_t seed) {
      const Gil gil;
      return to_value(hooks_.attr(hook)(to_python(config, decode_), seed), encode_);
    };
  }

  void add_scheduler_hooks(Hooks& hooks) {
    hooks.tell_scheduler = [this](const Entry& entry) {
      const auto* created = std::get_if<TrialCreated>(&entry.fact);
      const auto* change = std::get_if<StatusChanged>(&entry.fact);
      if (created == nullptr && change == nullptr) return;
      const Gil gil;
      const nb::object scheduler = hooks_.attr("scheduler");
      if (created != nullptr) {
        scheduler.attr("on_created")(index_of(created->trial));
      } else {
        scheduler.attr("on_status")(index_of(change->trial), name_of(change->status),
                                    is_full_course(change->reason), change->failure.has_value());
      }
    };
    hooks.judge = [this](TrialId trial, const Report& report) {
      const Gil gil;
      return nb::cast<Verdict>(
          hooks_.attr("scheduler")
              .attr("judge")(index_of(trial), result_dict(*run_, trial, report, decode_)));
    };
    hooks.choose = [this] {
      const Gil gil;
      const nb::object answer = hooks_.attr("scheduler").attr("choose")();
      Chosen chosen;
      if (!answer[0].is_none()) chosen.to_run = TrialId{nb::cast<std::uint32_t>(answer[0])};
      for (const nb::handle index : answer[1])
        chosen.to_stop.push_back(TrialId{nb::cast<std::uint32_t>(index)});
      return chosen;
    };
  }

  Hooks trial_hooks() {
    Hooks hooks{.name_for = naming_hook("name_for"), .directory_for = naming_hook("directory_for")};
    hooks.complete_config = config_hook("complete_config");
    hooks.explore = config_hook("explore");
    if (has("request_for")) {
      hooks.request_for = [this](const Value& config) {
        const Gil gil;
        return nb::cast<Request>(hooks_.attr("request_for")(to_python(config, decode_)));
      };
    }
    hooks.pickle_config = [this](const Value& config) {
      const Gil gil;
      return from_bytes(
          hooks_.attr("pickle_config")(to_python(config, hooks_.attr("decode_for_params"))));
    };
    return hooks;
  }

  void add_run_hooks(Hooks& hooks) {
    if (has("should_stop")) {
      hooks.should_stop = [this](TrialId trial, const Report& report) {
        const Gil gil;
        return nb::cast<bool>(hooks_.attr("should_stop")(
            run_->id_of(trial), result_dict(*run_, trial, report, decode_)));
      };
    }
    if (has("allocate")) {
      hooks.allocate = [this](TrialId trial, const Report& report) {
        const Gil gil;
        return nb::cast<std::optional<Request>>(
            hooks_.attr("allocate")(index_of(trial), result_dict(*run_, trial, report, decode_)));
      };
    }
    if (has("observe")) {
      hooks.observe = [this](const std::vector<Entry>& entries) {
        const Gil gil;
        std::vector<TrialId> to_save;
        for (const nb::handle index :
             hooks_.attr("observe")(callback_events(*run_, entries, decode_)))
          to_save.push_back(TrialId{nb::cast<std::uint32_t>(index)});
        return to_save;
      };
    }
    hooks.should_end = [this]() -> std::optional<Ending> {
      const Gil gil;
      const auto why = nb::cast<std::string>(hooks_.attr("should_end")());
      if (why.empty()) return std::nullopt;
      return why == "stopper" ? Ending::stopper : Ending::interrupted;
    };
  }

  nb::object hooks_;
  nb::object encode_;
  nb::object decode_;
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
      .def_rw("platform", &RunOptions::platform)
      .def("set_fleet",
           [](RunOptions& options, std::string agent, std::vector<std::string> worker,
              std::vector<std::string> environment, int objects_fd, bool reuse,
              bool needs_are_known) {
             options.fleet = {
                 {std::move(agent)}, std::move(worker), std::move(environment), objects_fd, reuse,
                 needs_are_known};
           })
      .def("set_store",
           [](RunOptions& options, nb::object store, std::string address, double period_s,
              double patience_s) {
             options.store = {python_store(std::move(store)), std::move(address), period_s,
                              patience_s};
           })
      .def_rw("observes_first", &RunOptions::observes_first)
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
