// What a run is made from: spaces, plug-ins, resources and settings.
#include "journal/settings.h"

#include "bindings/bindings.h"
#include "control/controller.h"
#include "control/new_run.h"
#include "control/spec_parser.h"
#include "journal/reader.h"
#include "schedule/mutation.h"
#include "schedule/stop_rule.h"
#include "search/searcher.h"
#include "space/sample.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;

void bind_space(nb::module_& module) {
  nb::class_<Space>(module, "Space")
      .def_static(
          "constant",
          [](nb::handle value, nb::handle encode) { return constant(to_value(value, encode)); },
          "value"_a.none(), "encode"_a)
      .def_static("computed", [](nb::handle value,
                                 nb::handle encode) { return computed(to_value(value, encode)); })
      .def_static("real_range", real_range)
      .def_static("integer_range", integer_range)
      .def_static("normal", normal)
      .def_static("choice", choice)
      .def_static("grid", grid)
      .def_static("list_of", list_of)
      .def_static("tuple_of", tuple_of)
      .def_static("dict_of",
                  [](const nb::list& keys, std::vector<Space> values, nb::handle encode) {
                    return dict_of(*to_value(keys, encode).as<List>(), std::move(values));
                  })
      .def_prop_ro("has_computed",
                   [](const Space& space) { return contains(space, SpaceKind::computed); })
      .def_prop_ro("varies", [](const Space& space) { return !parameters_of(space).empty(); })
      .def_prop_ro("has_grid", [](const Space& space) { return contains(space, SpaceKind::grid); })
      .def("with_mutated_parameters", with_mutated_parameters)
      .def("sample",
           [](const Space& space, std::uint64_t seed) -> AnyObject {
             Random random(seed);
             return to_python(sample(space, 0, random), nb::none());
           })
      .def("match",
           [](const Space& stored, const Space& given) {
             const SpaceMatch result = match(stored, given);
             std::vector<std::pair<nb::bytes, nb::bytes>> rebound;
             rebound.reserve(result.rebound.size());
             for (const auto& [before, after] : result.rebound)
               rebound.emplace_back(to_bytes(before), to_bytes(after));
             return std::pair(rebound, result.changed);
           })
      .def("decode_constants", [](const Space& root, nb::handle decode) {
        for (std::vector<const Space*> left = {&root}; !left.empty();) {
          const Space* space = left.back();
          left.pop_back();
          to_python(space->value, decode);
          for (const Space& child : space->children) left.push_back(&child);
        }
      });
}

// By name, each with its default.
template <typename Kind>
AnyDict options_of(std::string_view name) {
  return nb::cast<AnyDict>(
      to_python(Registered<Kind>::find(name).about.with_defaults({}).options, nb::none()));
}

void bind_setting_table(nb::module_& module) {
  nb::enum_<Setting::Type>(module, "SettingType")
      .value("COUNT", Setting::Type::count)
      .value("WHOLE", Setting::Type::whole)
      .value("REAL", Setting::Type::real)
      .value("SECONDS", Setting::Type::seconds)
      .value("BYTES", Setting::Type::bytes)
      .value("FLAG", Setting::Type::flag)
      .value("TEXT", Setting::Type::text)
      .value("MODE", Setting::Type::mode)
      .value("SEED", Setting::Type::seed);
  nb::class_<Setting>(module, "Setting")
      .def_static("all", [] { return std::vector(kSettings.begin(), kSettings.end()); })
      .def_ro("id", &Setting::id)
      .def_ro("home", &Setting::home)
      .def_ro("type", &Setting::type)
      .def_prop_ro("is_stored", [](const Setting& it) { return it.field != nullptr; })
      .def_prop_ro("is_live",
                   [](const Setting& it) { return std::ranges::count(kLiveSettings, it.id) > 0; })
      .def_prop_ro("may_change",
                   [](const Setting& it) { return it.change != Setting::Change::never; })
      .def("get",
           [](const Setting& it, const Settings& settings) -> AnyObject {
             return to_python(it.get(settings), nb::none());
           })
      .def("set", [](const Setting& it, Settings& settings,
                     nb::handle value) { it.set(settings, to_value(value, nb::none())); })
      .def("change_on_restore", [](const Setting& it, Settings& settings, nb::handle value) {
        it.change_on_restore(settings, to_value(value, nb::none()));
      });
}

void bind_plugins(nb::module_& module) {
  nb::class_<Spec>(module, "Spec")
      .def("__init__",
           [](Spec* self, std::string name, nb::handle options, nb::handle encode) {
             new (self) Spec{std::move(name), to_value(options, encode)};
           })
      .def_ro("name", &Spec::name)
      .def_prop_ro("options", [](const Spec& spec) -> AnyObject {
        return to_python(spec.options, nb::none());
      });

  nb::class_<Objective>(module, "Objective")
      .def("__init__",
           [](Objective* self, std::string metric, std::string_view mode) {
             new (self) Objective{std::move(metric), parse_mode(mode)};
           })
      .def_ro("metric", &Objective::metric)
      .def_prop_ro("mode", [](const Objective& objective) { return name_of(objective.mode); });

  module.attr("FRONTEND_ALGORITHM") = kFrontendAlgorithm;
  module.def("check_scheduler", [](Spec spec) {
    // Its own metric and mode may yet come from the run.
    set(*spec.options.as<Dict>(), "metric", "any");
    set(*spec.options.as<Dict>(), "mode", "min");
    make_scheduler({.scheduler = std::move(spec)}, RunState());
  });
  module.def("parse_scheduler", parse_scheduler);
  module.def("parse_searcher", parse_searcher);
  module.def("scheduler_options", options_of<SchedulerKind>);
  module.def("searcher_options", options_of<SearcherKind>);

  // This lets the user's own code call a built-in stopper.
  nb::class_<StopRule>(module, "StopRule")
      .def_static(
          "make", [](const Spec& spec) { return make_stop_rule(spec).release(); },
          nb::rv_policy::take_ownership)
      .def("should_stop",
           [](StopRule& rule, std::uint32_t trial, std::uint64_t sequence, nb::handle metrics,
              nb::handle encode) {
             return rule.should_stop(TrialId{trial},
                                     {.sequence = sequence, .metrics = to_value(metrics, encode)});
           })
      .def("stops_run", &StopRule::stops_run);
}

void bind_resources(nb::module_& module) {
  nb::class_<Resources>(module, "Resources").def("to_dict", to_dict);
  nb::class_<Request>(module, "Request")
      .def(nb::init())
      .def_static("lone", make_request)
      .def_static("gang", make_gang_request)
      .def_ro("each", &Request::each)
      .def_prop_ro("is_elastic", &Request::is_elastic)
      .def("least", [](const Request& request) { return request.at(request.least_size()); })
      .def_ro("ranks", &Request::ranks)
      .def("with_range", with_range, "most"_a, "step"_a = 1)
      .def("with_most_ranks", with_most_ranks)
      .def("total", &Request::total);
}

}  // namespace

void bind_settings(nb::module_& module) {
  bind_space(module);
  bind_plugins(module);
  bind_resources(module);

  nb::class_<Settings>(module, "Settings")
      .def(nb::init())
      .def_static("read",
                  [](const std::string& folder) { return read_settings(locate_run(folder)); })
      .def_rw("name", &Settings::name)
      .def_rw("trainable", &Settings::trainable)
      .def_rw("id_prefix", &Settings::id_prefix)
      .def_rw("space", &Settings::space)
      .def_rw("num_samples", &Settings::num_samples)
      .def_rw("search_seed", &Settings::search_seed)
      .def_rw("trial_seed", &Settings::trial_seed)
      .def_rw("objective", &Settings::objective)
      .def_rw("searcher", &Settings::searcher)
      .def_rw("scheduler", &Settings::scheduler)
      .def_rw("mutations", &Settings::mutations)
      .def_rw("stop_rules", &Settings::stop_rules, nb::rv_policy::copy)
      .def_rw("request", &Settings::request)
      .def_rw("max_concurrent", &Settings::max_concurrent)
      .def_rw("strict_metric", &Settings::strict_metric)
      .def("rank_checkpoints_by",
           [](Settings& settings, Objective by) { settings.checkpoints.rank_by = std::move(by); })
      .def("add_constraint",
           [](Settings& settings, std::string_view written) {
             settings.constraints.push_back(parse_constraint(written));
           })
      .def("change_max_t", change_max_t)
      .def("default_mutations", default_mutations)
      .def_prop_ro("clones",
                   [](const Settings& settings) { return scheduler_kind(settings).clones; })
      .def_rw("training", &Settings::training)
      .def_rw("defined_by_trials", &Settings::defined_by_trials)
      .def("get_frontend",
           [](const Settings& settings, nb::handle decode) -> AnyObject {
             return to_python(settings.frontend, decode);
           })
      .def("set_frontend", [](Settings& settings, nb::handle options,
                              nb::handle encode) { settings.frontend = to_value(options, encode); })
      .def("planned_trials", [](const Settings& settings) { return settings.planned_trials(); })
      .def("may_pause",
           [](const Settings& settings) {
             return settings.request.is_elastic() ||
                    make_scheduler(settings, RunState())->traits().may_pause;
           })
      .def_prop_ro("tunes_program",
                   [](const Settings& settings) { return settings.program() != nullptr; })
      .def("check", check_run);
  bind_setting_table(module);

  module.def("newest_run", newest_run);
  module.def("journal_directory", journal_directory);
}

}  // namespace stretto
