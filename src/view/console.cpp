#include "view/console.h"

#include <utility>

#include "core/overloaded.h"
#include "core/text.h"
#include "journal/layout.h"
#include "os/terminal.h"
#include "search/auto.h"
#include "search/feed.h"
#include "state/instructions.h"
#include "state/winner.h"
#include "view/findings.h"
#include "view/parameters.h"
#include "view/usage.h"

namespace stretto {
namespace {

// For each refresh. Beyond this, output is only kept: no person reads it, and a terminal is slow.
constexpr std::size_t kMostEchoBytes = std::size_t{256} * 1024;
constexpr std::size_t kLongestPartialLine = std::size_t{16} * 1024;
// Lines about single trials: a burst of this many, and then one in each interval.
constexpr double kLineBurst = 50;
constexpr double kLineIntervalSeconds = 0.5;

std::string ending_text(Ending ending) {
  switch (ending) {
    case Ending::completed:
    case Ending::drained: return "Finished";
    case Ending::interrupted: return "Interrupted";
    case Ending::time_budget: return "Time budget used";
    case Ending::stopper: return "Ended by a stopper";
    case Ending::fail_fast: return "Ended at the first failure";
    default: return "Stopped";
  }
}

TerminalSize screen_size() { return terminal_size(kStdoutFd).value_or(TerminalSize{24, 100}); }

// A progress bar redraws its line; only its last state is worth showing.
std::string_view last_drawn(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line.substr(line.rfind('\r') + 1);
}

}  // namespace

std::string how_to_resume(const Settings& settings, const std::string& folder) {
  if (settings.trainable == kCallableName)
    return "sweep() again, with the same name and .resume = true";
  if (settings.program() != nullptr) return shell_line({"stretto", "resume", folder});
  if (settings.training) return format(R"(fit() again, with RunConfig(name="{}"))", settings.name);
  return format(R"(Tuner.restore("{}", trainable).fit())", folder);
}

Console::Console(const RunState& run, std::string folder, ConsoleOptions options)
    : run_(run), folder_(std::move(folder)), options_(std::move(options)) {}

void Console::observe(const Entry& entry) {
  std::visit(Overloaded{
                 [&](const RunStarted&) { on_start(entry.time); },
                 [&](const NodeJoined& joined) { announce_idle_gpus(joined.spec); },
                 [&](const StatusChanged& change) {
                   on_status(run_.trial(change.trial), change, entry.time);
                 },
                 [&](const Reported& reported) {
                   announce_auto(reported);
                   announce_report(reported, entry.time);
                 },
                 [&](const Finding& finding) {
                   if (!finding.evidence.empty()) on_finding(finding);
                 },
                 [&](const Allocated& resized) {
                   if (resized.former) notice(resize_text(run_, resized));
                 },
                 [&](const Instructed& instructed) {
                   if (instructed.accepted<StopInstruction>() != nullptr)
                     return notice(
                         "`stretto stop` has asked the run to stop. All results so far are kept.");
                   const std::string asked = describe(run_, instructed.instruction);
                   if (instructed.refusal.empty())
                     return notice(format("As you asked: {}.", asked));
                   warn(format("Refused to {}: {}", asked,
                               spell_settings(instructed.refusal, run_.settings().spelling())));
                 },
                 [&](const RunEnded& ended) { on_end(ended, entry.time); },
                 [](const auto&) {},
             },
             entry.fact);
}

void Console::on_start(double now) {
  done_before_ = run_.done_count();
  next_status_ =
      options_.style == ConsoleStyle::plain ? now + std::min(2.0, options_.status_interval_s) : now;
  const Settings& settings = run_.settings();
  if (settings.training) {
    const auto& trials = run_.trials();
    const KeptCheckpoint* resumed = trials.empty() ? nullptr : trials[0].resume_point();
    notice(format("Training on {}. Results go to {}", describe(settings.request), folder_));
    if (resumed != nullptr) {
      notice(
          format("That folder holds an earlier run, so get_checkpoint() gives its {}. To start "
                 "afresh, choose another name.",
                 checkpoint_name(resumed->index)));
    }
    return;
  }
  const auto planned = run_.total_trials();
  std::string line = format(
      "{} {}: {}", run_.trials().empty() ? "Tuning" : "Resuming", printable(settings.trainable),
      planned ? count_of(static_cast<double>(*planned), "trial") : "trials until stopped");
  if (done_before_ > 0) append(line, " ({} done)", done_before_);
  if (!settings.request.empty()) append(line, ", each with {}", describe(settings.request));
  notice(format("{}. Results go to {}", line, folder_));
  if (settings.searcher.name == "auto")
    notice(format(R"({} chose {}.)",
                  settings.program() != nullptr ? "--search auto" : R"(search_alg="auto")",
                  choose_searcher(search_task(settings)).explanation));
  announce_auto_ = settings.scheduler.name == "auto";
  announce_omissions();
}

void Console::announce_earlier_run(const std::string& address) {
  const Settings& settings = run_.settings();
  notice("A new run starts beside this folder's earlier one, which opens and restores from " +
         address);
  // The others go on by their name, which now leads to the new run.
  if (!settings.training && settings.trainable != kCallableName)
    notice("To go on with that run instead: " + how_to_resume(settings, address));
}

// Both are allowed, but a newcomer would learn of them only when the run is over.
void Console::announce_omissions() {
  const Settings& settings = run_.settings();
  const Objective& objective = run_.objective();
  if (!objective.metric.empty() && !objective.complete()) {
    notice(format(R"(No trial will be named the best by {}, since mode is not "min" or "max".)",
                  printable(objective.metric)));
  }
  const auto is_sequence = [](const Space& it) {
    return it.kind == SpaceKind::list || it.kind == SpaceKind::tuple ||
           it.value.sequence() != nullptr;
  };
  if (settings.searcher.name != kFrontendAlgorithm && settings.program() == nullptr &&
      run_.total_trials() != 1 && parameter_columns(settings.space).empty() &&
      std::ranges::any_of(settings.space.children, is_sequence)) {
    notice(
        "param_space has nothing to search: a list or a tuple is one value, which every trial "
        "gets. For a search, write tune.choice([16, 32]) or tune.uniform(0, 1).");
  }
}

// A loop that is just as long as the limit looks as if it had run to its end.
void Console::announce_limit(const Trial& trial) {
  const bool is_max_t = trial.stop_reason == StopReason::max_t;
  if ((!is_max_t && trial.stop_reason != StopReason::stop_rule) || !trial.checkpoints.empty() ||
      run_.settings().trainable == kCallableName || std::exchange(told_of_limit_, true))
    return;
  notice(format(
      "{} ends {} at report {}. Code after that report does not run, so save a model "
      "with the report, as its checkpoint.",
      is_max_t ? "The scheduler's max_t" : "A stop rule", run_.id_of(trial.id), trial.sequence()));
}

// A script that picks its device by torch.cuda.is_available() would quietly train on the CPU.
void Console::announce_idle_gpus(const NodeSpec& node) {
  const Settings& settings = run_.settings();
  if (node.gpu_names.empty() || settings.request.empty() || settings.request.each.units(kGpu) > 0 ||
      std::exchange(told_of_idle_gpus_, true))
    return;
  std::string_view fix =
      R"(tune.with_resources(trainable, {"gpu": 1}), or use_gpu=True to a trial's trainer)";
  if (settings.request.is_gang()) fix = "ScalingConfig(use_gpu=True)";
  if (settings.program() != nullptr) fix = "--gpus 1";
  notice(format("{} has {}, but the {} ask for no GPU and are given none. To use one, pass {}.",
                node.hostname, count_of(static_cast<double>(node.gpu_names.size()), "GPU"),
                settings.training ? "workers" : "trials", fix));
}

// What it does depends on the trials, so this waits until it has acted.
void Console::announce_auto(const Reported& reported) {
  const Report& report = reported.report;
  const bool acted =
      report.verdict == Verdict::pause || report.stop_reason == StopReason::scheduler;
  if (!acted || !std::exchange(announce_auto_, false)) return;
  if (report.verdict == Verdict::pause) {
    notice("A trial pauses while another is forecast to gain more, and may resume.");
    return;
  }
  notice(
      format("A trial ends if another is forecast to gain more. It could pause instead if it {}.",
             run_.settings().program() != nullptr
                 ? "named a checkpoint on each line"
                 : "saved a checkpoint with each report and called tune.get_checkpoint()"));
}

void Console::announce_report(const Reported& reported, double now) {
  if (!run_.settings().training || options_.style != ConsoleStyle::plain || !may_print_line(now))
    return;
  std::vector<std::string> parts;
  for (const auto& [name, value] : flatten(reported.report.metrics))
    parts.push_back(format("{}={}", name, brief_text(*value)));
  notice(printable(format("Report {}, after {}: {}", reported.report.sequence,
                          duration_text(reported.report.total_seconds), join_some(parts, 8))));
}

void Console::notice(const std::string& line) {
  if (options_.style != ConsoleStyle::quiet) print(Stream::out, line + "\n");
}

void Console::on_status(const Trial& trial, const StatusChanged& change, double now) {
  for (auto partial = partial_lines_.lower_bound({trial.id});
       partial != partial_lines_.end() && partial->first.trial == trial.id;
       partial = partial_lines_.erase(partial)) {
    if (!partial->second.empty()) echo_lines(partial->first, partial->second);
  }
  if (change.failure) on_failure(trial, change, *change.failure, now);
  if (change.status == TrialStatus::terminated) announce_limit(trial);
  if (options_.style != ConsoleStyle::plain || change.status != TrialStatus::terminated ||
      run_.settings().training || !may_print_line(now))
    return;
  std::string line = format("{} {} after {}", run_.id_of(trial.id), condition_text(trial),
                            count_of(static_cast<double>(trial.sequence()), "report"));
  if (trial.value)
    append(line, ": {}={}", printable(run_.objective().metric), brief_text(*trial.value));
  const std::string parameters = parameters_text(run_, trial);
  notice(parameters.empty() ? line : format("{} ({})", line, parameters));
}

void Console::on_failure(const Trial& trial, const StatusChanged& change, const Failure& failure,
                         double now) {
  const std::string parameters = parameters_text(run_, trial);
  const std::string headline = format(
      "{}{} failed{}", run_.id_of(trial.id), parameters.empty() ? "" : format(" ({})", parameters),
      change.status == TrialStatus::pending ? " and will be retried" : "");
  const auto [first, is_new] =
      failures_.try_emplace(failure.signature(), trial.id, failure.summary());
  if (is_new) {
    print(Stream::err, format("{}:\n{}", headline, indent(printable(failure.details()), "  ")));
  } else if (may_print_line(now)) {
    const bool same_words = failure.summary() == first->second.summary;
    print(Stream::err, same_words
                           ? format("{}, as {} did.\n", headline, run_.id_of(first->second.trial))
                           : format("{}: {}\n", headline, printable(failure.summary())));
  }
}

void Console::on_finding(const Finding& finding) {
  const std::string label = format("[{}]", finding.code);
  print(Stream::err,
        format("{} {}\n{}  Fix: {}\n", options_.colour ? format("\x1b[33m{}\x1b[0m", label) : label,
               printable(finding.evidence), indent(printable(finding.details), "  "),
               printable(finding.fix)));
}

void Console::on_end(const RunEnded& ended, double now) {
  flush_echo();
  if (options_.style == ConsoleStyle::quiet) return;
  if (ended.ending == Ending::started_afresh)
    return notice("The loop did not go on from that checkpoint, so it starts again as a new run.");
  const Status status = status_of(run_, options_.columns, now, done_before_);
  if (options_.style != ConsoleStyle::plain)
    options_.show(options_.style == ConsoleStyle::notebook ? notebook_html(status) : "");
  std::vector<std::string> lines = {
      format("{}: {} ({}).", ending_text(ended.ending), status.progress, status.activity),
      status.best, winner_text(run_), best_checkpoint_text(run_, run_named_by(folder_).folder),
      status.front};
  if (options_.style != ConsoleStyle::notebook && status.trials.size() > 1) {
    const std::size_t width =
        options_.style == ConsoleStyle::terminal ? screen_size().columns : 200;
    for (std::string& line : table_lines(status.trials, width)) lines.push_back(std::move(line));
  }
  lines.push_back(rank_time_text(run_));
  if (!run_.settings().training) {
    lines.push_back(slot_time_text(ended.slot_time));
    lines.push_back(memory_use_text(ended.memory));
    if (run_.settings().program() == nullptr) lines.push_back(range_advice_text(run_, ended));
  }
  const std::string findings = findings_count_text(run_);
  if (!findings.empty() && run_.settings().program() != nullptr) {
    lines.push_back(format("{}: {}", findings, shell_line({"stretto", "why", folder_})));
  } else if (!findings.empty())
    lines.push_back(
        format("{} in {}.diagnoses.", findings, run_.settings().training ? "result" : "results"));
  if (ended.ending == Ending::interrupted)
    lines.push_back(
        format("The results are partial. To go on: {}", how_to_resume(run_.settings(), folder_)));
  std::erase(lines, "");
  notice(join(lines, "\n"));
}

void Console::on_output(const Output& output) {
  if (!options_.echo) return;
  const Source source{output.attempt.trial, output.rank, output.stream};
  std::string& partial = partial_lines_[source];
  partial += output.bytes;
  const std::size_t complete = partial.rfind('\n') + 1;
  echo_lines(source, std::string_view(partial).substr(0, complete));
  partial.erase(0, complete);
  if (partial.size() > kLongestPartialLine)
    partial = std::string(cut(last_drawn(partial), kLongestPartialLine / 2));
}

void Console::echo_lines(const Source& source, std::string_view lines) {
  std::string& echo = echo_.at(source.stream == Stream::out ? 0 : 1);
  if (echo.size() > kMostEchoBytes) {
    if (!std::exchange(echo_was_cut_, true))
      echo += "Some output is too fast to show. All of it is in the trials' folders.\n";
    return;
  }
  std::vector<std::string> label;
  if (!run_.settings().training) label.push_back(run_.id_of(source.trial));
  if (run_.trial(source.trial).request.is_gang()) label.push_back(format("rank {}", source.rank));
  for (const std::string& line : split(lines, '\n'))
    append(echo, "({}) {}\n", join(label, " "), last_drawn(line));
}

void Console::flush_echo() {
  if (!echo_[0].empty()) options_.print(Stream::out, std::exchange(echo_[0], {}));
  if (!echo_[1].empty()) options_.print(Stream::err, std::exchange(echo_[1], {}));
}

void Console::print(Stream stream, const std::string& lines) {
  flush_echo();
  options_.print(stream, lines);
}

bool Console::may_print_line(double now) {
  line_allowance_time_ = std::max(line_allowance_time_, now - (kLineBurst * kLineIntervalSeconds));
  if (line_allowance_time_ > now) return false;
  line_allowance_time_ += kLineIntervalSeconds;
  return true;
}

void Console::refresh(double now) {
  flush_echo();
  if (options_.style != ConsoleStyle::quiet && now >= next_status_ && !run_.ended())
    show_status(now);
}

void Console::show_status(double now) {
  const Status status = status_of(run_, options_.columns, now, done_before_);
  if (options_.style == ConsoleStyle::terminal) {
    const TerminalSize size = screen_size();
    options_.show(terminal_frame(status, size.columns, size.rows, options_.colour));
    next_status_ = now + 0.15;
  } else if (options_.style == ConsoleStyle::notebook) {
    options_.show(notebook_html(status));
    next_status_ = now + 0.5;
  } else {
    std::vector<std::string> parts = {status.progress, status.activity, status.queue, status.best,
                                      status.front};
    std::erase(parts, "");
    notice(join(parts, ". ") + ".");
    next_status_ = now + options_.status_interval_s;
  }
}

}  // namespace stretto
