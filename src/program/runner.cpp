#include "program/runner.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "core/codec.h"
#include "core/error.h"
#include "core/json.h"
#include "diagnose/classify.h"
#include "os/files.h"
#include "os/network.h"
#include "os/process.h"
#include "program/child.h"
#include "program/metric_lines.h"
#include "worker/fork_server.h"
#include "worker/rank_environment.h"
#include "worker/session.h"

namespace stretto {
namespace {

std::string_view name_in(std::string_view entry) { return entry.substr(0, entry.find('=')); }

sigset_t only_sigterm() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  return signals;
}

bool term_is_pending() {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1;
}

class Runner {
 public:
  Runner(Program program, Fd socket) : program_(std::move(program)), session_(std::move(socket)) {
    // The agent's SIGTERM goes to the whole group, and the program is to have time to act on it.
    const sigset_t term = only_sigterm();
    sigprocmask(SIG_BLOCK, &term, nullptr);
    // These keep Python's lines coming, and most programs from taking the terminal for a person's.
    for (const char* entry : {"PYTHONUNBUFFERED=1", "TERM=dumb", "NO_COLOR=1"}) {
      std::erase_if(inherited_,
                    [&](const std::string& old) { return name_in(old) == name_in(entry); });
      inherited_.emplace_back(entry);
    }
  }

  [[noreturn]] void work() {
    while (auto launch = session_.await_launch()) {
      launch_ = *std::move(launch);
      std::optional<Failure> failure;
      try {
        failure = run();
      } catch (const Error& error) {
        child_.kill_all();
        failure = {
            .kind = error.kind() == ErrorKind::storage ? FailureKind::storage : FailureKind::exit,
            .message = error.what()};
      }
      // A program that catches SIGTERM and exits with 0 has not done its work.
      if (term_is_pending()) {
        const sigset_t term = only_sigterm();
        sigprocmask(SIG_UNBLOCK, &term, nullptr);
      }
      if (!session_.finish(std::move(failure), true)) break;
    }
    session_.leave();
  }

 private:
  std::optional<Failure> run() {
    const bool reports = launch_.rank.index == 0;
    prepare_folders();
    std::vector<std::string> environment = variables();
    session_.begin({.reports_alone = true});
    if (!places_.resume_dir.empty()) session_.newest_checkpoint();
    child_.start(command_for(program_, launch_.config, places_), std::move(environment));
    has_reported_ = last_has_checkpoint_ = false;
    lines_.take_rest();
    const auto status = child_.follow(
        {[&](std::string_view line) { return !reports || on_line(line); },
         reports ? -1 : session_.socket(), [this] { return !session_.hears_stop(); }});
    if (!status) return std::nullopt;
    if (*status != 0) return failure_for(*status);
    if (reports) wrap_up();
    return std::nullopt;
  }

  // A reused worker's folders are already there, and nearly always empty.
  void prepare_folders() {
    const std::string& scratch = launch_.scratch;
    const bool first = places_.params_file.empty();
    places_ = {launch_.trial_id, launch_.trial_path, scratch + "/params.json",
               scratch + "/checkpoint", launch_.resume.checkpoint_path};
    const std::string work = scratch + "/work";
    for (const std::string& folder : {places_.checkpoint_dir, work}) {
      if (folder == work && !program_.directory.empty()) continue;
      for (const std::string& name : list_directory(folder))
        remove_tree(text("{}/{}", folder, name));
      if (first || !path_exists(folder)) make_directories(folder);
    }
    const std::string& directory = program_.directory.empty() ? work : program_.directory;
    if (chdir(directory.c_str()) != 0) fail_system(text("enter {} on {}", directory, host_name()));
    make_directories(launch_.trial_path);
    // Not over the old one: ext4 writes a truncated file out at once.
    unlink(places_.params_file.c_str());
    write_file(places_.params_file, pretty_json(launch_.config));
  }

  std::vector<std::string> variables() {
    std::vector<std::string> own = variables_for(program_, launch_.config, places_);
    const auto add = [&](const std::string& entry) {
      if (std::ranges::find(own, name_in(entry), name_in) == own.end()) own.push_back(entry);
    };
    for (const auto& [name, value] : environment_for(launch_, true)) {
      // Here rank 0's program serves the store itself.
      if (!name.starts_with("TORCHELASTIC_USE_AGENT")) add(text("{}={}", name, value));
    }
    if (launch_.rank.world_size > 0) {
      const std::uint16_t port =
          launch_.rank.index == 0 ? local_port(listen_on(launch_.rank.master_address, 0).get()) : 0;
      add(text("MASTER_PORT={}", session_.meet(port)));
    }
    add(text("STRETTO_SEED={}", launch_.seed % INT32_MAX));
    if (launch_.threads > 0) add(text("OMP_NUM_THREADS={}", launch_.threads));
    std::vector<std::string> all = own;
    std::ranges::copy_if(inherited_, std::back_inserter(all), [&](const std::string& entry) {
      return std::ranges::find(own, name_in(entry), name_in) == own.end();
    });
    return all;
  }

  bool on_line(std::string_view line) {
    auto found = lines_.read(line);
    if (!found) return true;
    has_reported_ = true;
    last_has_checkpoint_ = !found->checkpoint.empty();
    return session_.report(std::move(found->metrics),
                           last_has_checkpoint_ ? stage(found->checkpoint) : "") ==
           Verdict::proceed;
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
        path_exists(saved / ".") ? staging : text("{}/{}", staging, saved.filename().string());
    if (rename(saved.c_str(), target.c_str()) != 0) {
      copy_tree(saved, target);
      remove_tree(saved);
    }
    return staging;
  }

  // What is left in the checkpoint folder belongs to the last report.
  void wrap_up() {
    const bool has_saved = !list_directory(places_.checkpoint_dir).empty();
    if (!has_reported_) {
      // If it has other metrics than the target, the engine can name them.
      Dict rest = lines_.take_rest();
      if (!rest.empty() || has_saved)
        session_.report(std::move(rest), has_saved ? places_.checkpoint_dir : "");
    } else if (has_saved && !last_has_checkpoint_) {
      copy_tree(places_.checkpoint_dir, session_.open_staging());
      session_.save_final_checkpoint();
    }
  }

  Failure failure_for(int status) const {
    Failure failure = classify_death(status, false, child_.last_errors());
    failure.message = replaced(replaced(failure.message, "The trial's process", "The program"),
                               " before the trial had returned", "");
    return failure;
  }

  Program program_;
  Session session_;
  MetricLines lines_{program_};
  Child child_;
  std::vector<std::string> inherited_ = current_environment();
  Launch launch_;
  TrialPlaces places_;
  bool has_reported_ = false;
  bool last_has_checkpoint_ = false;
};

}  // namespace

void serve_programs() {
  die_with_parent();
  std::signal(SIGUSR1, SIG_IGN);
  const Program program =
      Program::from(decode<Value>(read_file(text("/proc/self/fd/{}", kObjectsFd)).value_or("")));
  close(kObjectsFd);
  Fd socket = serve_forks(fork, variable("STRETTO_SCRATCH").value_or(""));
  Runner(program, std::move(socket)).work();
}

}  // namespace stretto
