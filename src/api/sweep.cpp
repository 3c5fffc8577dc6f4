// sweep(), and what a trial calls.
#include <cstdio>
#include <filesystem>

#include "api/internals.h"
#include "api/thread_fleet.h"
#include "control/controller.h"
#include "control/destination.h"
#include "control/mounted_store.h"
#include "control/new_run.h"
#include "core/json.h"
#include "journal/reader.h"
#include "os/files.h"
#include "os/process.h"
#include "report/summary.h"

namespace stretto::tune {
namespace {

Result result_of(const RunView& view, const stretto::Trial& trial) {
  const Value summary = trial_summary(view, trial);
  const auto text_of = [&](std::string_view name) {
    return summary.find(name)->is_none() ? "" : to_text(*summary.find(name));
  };
  Result result{text_of("trial_id"),
                to_config(trial.shown_config()),
                {},
                trial.sequence(),
                text_of("path"),
                text_of("checkpoint"),
                text_of("error")};
  for (const auto& [name, value] : flatten(*summary.find("metrics"))) {
    if (const auto number = value->number()) result.metrics[name] = *number;
  }
  return result;
}

// The stored run keeps its space and searcher, so that old and new trials compare.
Settings carried_on(const std::string& folder, const Settings& given) {
  Settings stored = read_settings(locate_run(folder));
  require(stored.trainable == given.trainable && stored.program() == nullptr,
          "{} holds a run that sweep() did not start.", folder);
  const auto changed = match(stored.space, given.space).changed;
  require(changed.empty(),
          "The space differs from that of the run in {}, in {}. Choose another name.", folder,
          join_some(changed, 5));
  stored.num_samples = stored.num_samples < 0 || given.num_samples < 0
                           ? given.num_samples
                           : std::max(stored.num_samples, given.num_samples);
  return stored;
}

// On a resume too, the fields of `run` take the place of the stored settings.
void apply(const Run& run, Settings& settings, bool resumes) {
  std::map<std::string, Scalar> given = run.settings;
  given.try_emplace("max_failures", run.retries);
  if (run.max_concurrent) given.try_emplace("max_concurrent_trials", *run.max_concurrent);
  if (run.time_budget_s) given.try_emplace("time_budget_s", *run.time_budget_s);
  settings.max_concurrent.reset();
  settings.time_budget_s.reset();
  for (const auto& [id, scalar] : given) {
    const Setting& setting = setting_with(id);
    require(setting.field != nullptr, "{} is not a setting that a run stores.", id);
    const Value value = std::visit([](const auto& held) { return Value(held); }, scalar);
    resumes ? setting.change_on_restore(settings, value) : setting.set(settings, value);
  }
}

Results run_sweep(Settings settings, const std::function<void(Trial&)>& trainable, const Run& run) {
  settings.trainable = kCallableName;
  require(!run.resume || !run.name.empty(),
          "resume needs the run's name, since the default one has the date in it.");
  const std::string folder =
      Destination(local_storage(run.storage), run.name, "sweep", {}).folder();
  settings.name = std::filesystem::path(folder).filename();
  const auto call = [&](Session& session, const Launch& launch) {
    Internals::call(trainable, session, launch);
  };
  const NodeSpec machine = find_platform({"local", {run.total_cpus}})->nodes().at(0);
  RunOptions options{.folder = folder,
                     .platform = make_thread_platform(machine, call),
                     .store = mounted_store(folder),
                     .console = standard_console(run.quiet)};
  if (run.resume && newest_run(folder) > 0) {
    settings = carried_on(folder, settings);
    options.resume.emplace();
  }
  settings.request = make_request({{"CPU", run.cpus_per_trial}});
  apply(run, settings, options.resume.has_value());
  FrontEnd frontend;
  Controller controller(settings, std::move(options), frontend);
  controller.run();
  const RunView view = controller.kept_view();
  Results results{view.location().folder};
  for (const stretto::Trial& trial : view.state().trials())
    results.trials.push_back(result_of(view, trial));
  if (const stretto::Trial* best = leader_of(view.state())) results.best = result_of(view, *best);
  return results;
}

}  // namespace

void Internals::call(const std::function<void(Trial&)>& trainable, Session& session,
                     const Launch& launch) {
  Trial::State state{session, launch, to_config(launch.config)};
  Trial trial(state);
  trainable(trial);
}

const Config& Trial::config() const { return state_->config; }
const std::string& Trial::id() const { return state_->launch.trial_id; }
std::uint64_t Trial::seed() const { return state_->launch.seed; }
std::string Trial::checkpoint() { return state_->session.newest_checkpoint(); }

bool Trial::report(const Metrics& metrics, const std::string& checkpoint) {
  return publicly(
      [&] { return state_->session.report(to_dict(metrics), checkpoint) == Verdict::proceed; });
}

Results sweep(const Space& space, const std::function<void(Trial&)>& trainable,
              const Search& search, const Run& run) {
  return publicly(
      [&] { return run_sweep(Internals::settings_for(space, search, 1), trainable, run); });
}

Config parameters() {
  const auto path = get_env("STRETTO_PARAMS_FILE");
  if (!path) return {};
  const auto parsed = parse_json(read_file(*path).value_or(""));
  if (!parsed)
    throw Error(format("$STRETTO_PARAMS_FILE is {}, which cannot be read as JSON.", *path));
  return to_config(*parsed);
}

void report(const Metrics& metrics, const std::string& checkpoint) {
  Dict fields = to_dict(metrics);
  if (!checkpoint.empty()) set(fields, "checkpoint", checkpoint);
  std::string line;
  append_json(line, fields);
  std::puts(line.c_str());
  std::fflush(stdout);
}

}  // namespace stretto::tune
