#include "program/runner.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "core/codec.h"
#include "core/error.h"
#include "core/json.h"
#include "diagnose/classify.h"
#include "os/files.h"
#include "os/network.h"
#include "os/process.h"
#include "os/variables.h"
#include "program/child.h"
#include "program/metric_lines.h"
#include "program/program.h"
#include "program/standalone.h"
#include "program/warm_python.h"
#include "worker/fork_server.h"
#include "worker/rank_environment.h"
#include "worker/session.h"

namespace stretto {
namespace {

std::vector<std::string> common_environment() {
  std::vector<std::string> variables = current_environment();
  // These keep Python's lines coming, and most programs from taking the terminal for a person's.
  for (const std::string& entry :
       {std::string("PYTHONUNBUFFERED=1"), std::string("TERM=dumb"), std::string("NO_COLOR=1"),
        format("COLUMNS={}", Child::kColumns), format("LINES={}", Child::kRows)}) {
    set_variable(variables, entry);
  }
  return variables;
}

// pdb says where it has stopped before its first prompt, as in "> train.py(12)main()".
bool is_from_debugger(std::string_view line) {
  return (line.starts_with("> ") && line.find(".py(") != std::string_view::npos) ||
         line.starts_with("(Pdb) ") || line.starts_with("(gdb) ") || line.starts_with("(lldb) ");
}

class Runner {
 public:
  // `cold_cause` says why a Python program has no warm child.
  Runner(Program program, Fd socket, std::optional<WarmChild> warm, std::string cold_cause)
      : program_(std::move(program)),
        session_(std::move(socket)),
        warm_(std::move(warm)),
        cold_cause_(std::move(cold_cause)) {}

  [[noreturn]] void work() {
    // The agent's SIGTERM goes to the whole group, and the program is to have time to act on it.
    block_signal(Signal::terminate);
    while (auto launch = session_.await_launch()) {
      std::optional<Failure> failure = attempt(*std::move(launch));
      // A program that catches SIGTERM and exits with 0 has not done its work.
      if (is_pending(Signal::terminate)) unblock_signal(Signal::terminate);
      // A warm child serves one trial.
      if (!session_.finish(std::move(failure), !warm_)) break;
    }
    session_.leave();
  }

  bool work_in_foreground() {
    in_foreground_ = true;
    // Ctrl-C is the program's, or its debugger's.
    ignore_signal(Signal::interrupt);
    if (auto launch = session_.await_launch()) session_.finish(attempt(*std::move(launch)), false);
    return has_met_debugger_;
  }

 private:
  std::optional<Failure> attempt(Launch launch) {
    launch_ = std::move(launch);
    launch_.config = config_for(program_, launch_.config);
    try {
      return run();
    } catch (const Error& error) {
      child_.kill_all();
      return Failure{
          .kind = error.kind() == ErrorKind::storage ? FailureKind::storage : FailureKind::exit,
          .message = error.what()};
    }
  }

  // What a debugger prints can look like reports, and must not get the program stopped.
  bool may_be_report(const Child::Line& line) {
    has_met_debugger_ = has_met_debugger_ || (in_foreground_ && is_from_debugger(line.text));
    return launch_.rank.index == 0 && !has_met_debugger_;
  }

  std::optional<Failure> run() {
    const bool reports = launch_.rank.index == 0;
    prepare_folders();
    const std::vector<std::string> environment = variables();
    session_.begin({.reports_alone = true});
    if (!places_.resume_dir.empty()) session_.newest_checkpoint();
    child_.start([&](int out, int err) { return start_program(environment, out, err); });
    has_reported_ = last_has_checkpoint_ = names_checkpoints_ = false;
    MetricLines lines(program_.metric, patterns_);
    const auto status = child_.follow(
        {[&](const Child::Line& line) { return !may_be_report(line) || send(lines.read(line)); },
         reports ? -1 : session_.socket(), [this] { return !session_.hears_stop(); },
         program_.may_use_wandb ? kWandbMark : ""});
    // A failure is not to hide behind a scheduler's verdict on the last drawing of a bar.
    const bool ran_its_course = status == 0 && reports && send(lines.finish());
    if (!ran_its_course || !wrap_up(lines.take_rest())) {
      // One that names its checkpoints and is stopped has only run ahead of the verdict.
      if (status || !names_checkpoints_) keep_unnamed_checkpoint();
    }
    if (program_.directory.empty()) remove_if_empty(own_folder("work"));
    return status && *status != 0 ? std::optional(failure_for(*status)) : std::nullopt;
  }

  Pid start_program(const std::vector<std::string>& environment, int out, int err) {
    const std::vector<std::string> command = command_for(program_, launch_.config, places_);
    const WarmChild::Answer answer =
        warm_ ? warm_->start(command, environment, session_.samples_path(), out, err)
              : WarmChild::Answer{0, std::exchange(cold_cause_, {})};
    if (!answer.remark.empty()) session_.send_cold_start(answer.remark);
    if (answer.pid != 0) return answer.pid;
    SpawnOptions options{.command = command,
                         .environment = environment,
                         .descriptors = {{out, kStdoutFd}, {err, kStderrFd}},
                         .same_group = true};
    if (in_foreground_) options.descriptors.emplace_back(kStdinFd, kStdinFd);
    return spawn(options);
  }

  // Names a folder inside the trial's that no other rank uses.
  std::string own_folder(std::string_view name) const {
    return launch_.rank.index == 0
               ? format("{}/{}", launch_.trial_path, name)
               : format("{}/{}_rank{}", launch_.trial_path, name, launch_.rank.index);
  }

  // A reused worker's folders are already there, and nearly always empty.
  void prepare_folders() {
    const std::string& scratch = launch_.scratch;
    const bool first = places_.params_file.empty();
    places_ = {launch_.trial_id, launch_.trial_path, scratch + "/params.json",
               scratch + "/checkpoint", launch_.resume.checkpoint_path};
    for (const std::string& name : list_directory(places_.checkpoint_dir))
      remove_wholly(format("{}/{}", places_.checkpoint_dir, name));
    if (first || !path_exists(places_.checkpoint_dir)) make_directories(places_.checkpoint_dir);
    const bool has_own = program_.directory.empty();
    const std::string directory = has_own ? working_folder_of(launch_) : program_.directory;
    make_directories(has_own ? directory : launch_.trial_path);
    if (!change_directory(directory)) fail_system(format("enter {} on {}", directory, host_name()));
    // The old file is removed first, since ext4 writes a truncated file out at once.
    remove_file(places_.params_file);
    write_file(places_.params_file, pretty_json(launch_.config));
  }

  std::vector<std::string> variables() {
    std::vector<std::string> own = variables_for(program_, launch_.config, places_);
    const auto add = [&](const std::string& entry) {
      if (!find_variable(own, variable_name(entry))) own.push_back(entry);
    };
    for (const auto& [name, value] : environment_for(launch_, true)) {
      // Here rank 0's program serves the store itself.
      if (!name.starts_with("TORCHELASTIC_USE_AGENT")) add(format("{}={}", name, value));
    }
    if (launch_.rank.world_size > 0) {
      const std::uint16_t port =
          launch_.rank.index == 0 ? local_port(listen_on(launch_.rank.master_address, 0).get()) : 0;
      add(format("MASTER_PORT={}", session_.meet(port)));
    }
    add(format("STRETTO_SEED={}", launch_.seed % INT32_MAX));
    if (launch_.threads > 0) add(format("OMP_NUM_THREADS={}", launch_.threads));
    if (program_.may_use_wandb) add("STRETTO_METRIC=" + program_.metric);
    std::vector<std::string> all = own;
    std::ranges::copy_if(inherited_, std::back_inserter(all), [&](const std::string& entry) {
      return !find_variable(own, variable_name(entry));
    });
    if (!program_.may_use_wandb) return all;
    // A replay has no fork server to write it.
    if (in_foreground_) write_wandb_bridge(launch_.scratch);
    load_wandb_bridge(all,
                      in_foreground_ ? launch_.scratch : get_env("STRETTO_SCRATCH").value_or(""));
    return all;
  }

  // Returns whether the program is to go on.
  bool send(std::vector<PrintedReport> reports) {
    for (PrintedReport& report : reports) {
      has_reported_ = true;
      last_has_checkpoint_ = !report.checkpoint.empty();
      names_checkpoints_ = names_checkpoints_ || last_has_checkpoint_;
      const std::string staged = last_has_checkpoint_ ? stage(report.checkpoint) : "";
      if (session_.report(std::move(report.metrics), staged) != Verdict::proceed) return false;
    }
    return true;
  }

  // The program has not waited, so only a name that it will not use again is safe to take.
  std::string stage(const std::string& name) {
    const std::filesystem::path saved =
        (std::filesystem::path(places_.checkpoint_dir) / name).lexically_normal();
    require(saved.string().starts_with(places_.checkpoint_dir + "/") &&
                saved != places_.checkpoint_dir + "/" && path_exists(saved),
            "The program printed checkpoint={}, but $STRETTO_CHECKPOINT_DIR has nothing of that "
            "name. Save it there first, under a new name each time.",
            name);
    session_.newest_checkpoint();
    std::string staging = session_.open_staging();
    const std::string target =
        folder_exists(saved) ? staging : format("{}/{}", staging, saved.filename().string());
    if (std::rename(saved.c_str(), target.c_str()) != 0) {
      copy_tree(saved, target);
      remove_tree(saved);
    }
    return staging;
  }

  // What is left in the checkpoint folder belongs to the last report. Returns false if that
  // already has a checkpoint.
  bool wrap_up(Dict rest) {
    const bool has_saved = !list_directory(places_.checkpoint_dir).empty();
    if (!has_reported_) {
      // If it has other metrics than the target, the engine can name them.
      if (!rest.empty() || has_saved)
        session_.report(std::move(rest), has_saved ? places_.checkpoint_dir : "");
    } else if (has_saved && !last_has_checkpoint_) {
      copy_tree(places_.checkpoint_dir, session_.open_staging());
      session_.save_final_checkpoint();
    }
    return !last_has_checkpoint_;
  }

  // No report can vouch for it, but it may be the only copy of a model.
  void keep_unnamed_checkpoint() const {
    if (list_directory(places_.checkpoint_dir).empty()) return;
    const std::string kept = own_folder("unnamed_checkpoint");
    make_directories(kept);
    copy_tree(places_.checkpoint_dir, kept);
  }

  Failure failure_for(int status) const {
    Failure failure = classify_death(status, false, child_.last_errors());
    failure.message = replaced(replaced(failure.message, "The trial's process", "The program"),
                               " before the trial had returned", "");
    return failure;
  }

  Program program_;
  Session session_;
  std::optional<WarmChild> warm_;
  std::string cold_cause_;
  MetricPatterns patterns_{program_.patterns, program_.metric};
  Child child_;
  std::vector<std::string> inherited_ = common_environment();
  Launch launch_;
  TrialPlaces places_;
  bool has_reported_ = false;
  bool last_has_checkpoint_ = false;
  bool names_checkpoints_ = false;
  bool in_foreground_ = false;
  bool has_met_debugger_ = false;
};

}  // namespace

bool run_in_foreground(Program program, Fd socket) {
  // As in a worker, what the program leaves running is found and ended.
  adopt_orphans();
  return Runner(std::move(program), std::move(socket), std::nullopt, "").work_in_foreground();
}

void serve_programs() {
  std::optional<WarmChild> warm_child = WarmChild::inherit();
  warm_child ? join_fork_server(warm_child->server()) : die_with_parent();
  ignore_signal(Signal::user1);
  const Program program =
      Program::from(decode<Value>(read_file(descriptor_path(kObjectsFd)).value_or("")));
  if (warm_child) {
    Fd{kObjectsFd}.close();
    Fd socket = duplicate(Fd(kParentSocketFd).get(), kParentSocketFd + 1);
    Runner(program, std::move(socket), std::move(warm_child), "").work();
  }

  const std::string scratch = get_env("STRETTO_SCRATCH").value_or("");
  set_oom_preference(own_pid(), OomPreference::early);
  if (program.may_use_wandb) write_wandb_bridge(scratch);
  auto warm = std::make_unique<WarmPython>(program, common_environment(), scratch);
  Fd{kObjectsFd}.close();
  Fd socket = std::get<Fd>(
      serve_forks({.fork = fork_process,
                   .make_worker = [&](const WorkerEnds& ends) { return warm->make_worker(ends); },
                   .maker = [&] { return warm->pid(); }},
                  scratch));
  std::string cold_cause = warm->trouble();
  warm.reset();
  Runner(program, std::move(socket), std::nullopt, std::move(cold_cause)).work();
}

}  // namespace stretto
