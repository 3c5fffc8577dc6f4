#include "control/replay.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/overloaded.h"
#include "os/files.h"
#include "results/working_folder.h"
#include "state/instructions.h"

namespace stretto {
namespace {

const Trial& trial_to_replay(const RunState& run, const std::string& name) {
  require(!name.empty() || run.trials().size() <= 1,
          R"(Say which of the {} trials to replay: an id, a number, or "best".)",
          run.trials().size());
  return trial_named(run, name.empty() ? "0" : name);
}

std::string checked_output(const std::string& output, const std::string& run_folder) {
  namespace fs = std::filesystem;
  std::string folder = fs::weakly_canonical(fs::absolute(output));
  require(!(folder + "/").starts_with(fs::weakly_canonical(run_folder).string() + "/"),
          "{} lies in the run, which a replay does not change. Choose another folder.", folder);
  require(!path_exists(folder) || (folder_exists(folder) && list_directory(folder).empty()),
          "{} is in use. The replay's files need a new or empty folder.", folder);
  return folder;
}

std::string values_text(const Value& values) {
  constexpr std::size_t kMostShown = 12;
  std::vector<std::string> pairs;
  for (const auto& [name, value] : flatten(values))
    pairs.push_back(format("{}={}", name, brief_text(*value)));
  return join_some(pairs, kMostShown);
}

}  // namespace

Replay::Replay(RunView view, ReplayOptions options)
    : view_(std::move(view)),
      options_(std::move(options)),
      trial_(trial_to_replay(view_.state(), options_.trial)),
      plan_(plan_replay(view_, trial_, options_.last_start)),
      comparison_(view_.reports(trial_.id)),
      scheduler_(make_scheduler(view_.state().settings(), view_.state())) {
  for (const Spec& rule : view_.state().settings().stop_rules)
    stop_rules_.push_back(make_stop_rule(rule));
  const ResumePoint& resume = plan_.launch.resume;
  if (options_.until) {
    require(std::cmp_greater(*options_.until, resume.sequence),
            "The replay cannot stop at report {}, since its first is number {}.", *options_.until,
            resume.sequence + 1);
    plan_.stop_at = static_cast<std::uint64_t>(*options_.until);
  }
  if (!options_.output.empty())
    options_.output = checked_output(options_.output, view_.location().folder);
  if (resume.checkpoint_path.empty()) return;
  if (options_.fetch && !path_exists(resume.checkpoint_path))
    options_.fetch(resume.checkpoint_path);
  require(path_exists(resume.checkpoint_path),
          "That start of the trial cannot be replayed: it began from {}, which is no longer kept.",
          resume.checkpoint_path);
}

Replay::~Replay() {
  thread_ = {};
  remove_scratch();
}

void Replay::remove_scratch() {
  if (!scratch_.empty()) remove_tree(std::exchange(scratch_, {}));
}

void Replay::prepare_folders() {
  Launch& launch = plan_.launch;
  scratch_ = make_scratch_directory();
  launch.scratch = launch.gang_scratch = scratch_ + "/temporary";
  launch.trial_path = options_.output.empty() ? scratch_ + "/trial" : options_.output;
  make_directories(launch.trial_path);
  if (launch.resume.checkpoint_path.empty()) return;
  // The trial gets a copy, since it might write there.
  const std::string copy = scratch_ + "/resumed";
  copy_tree(std::exchange(launch.resume.checkpoint_path, copy), copy);
}

Fd Replay::start() {
  prepare_folders();
  const Launch& launch = plan_.launch;
  std::string said =
      format("Replaying trial {} of {}", launch.trial_id, view_.state().settings().name);
  if (launch.resume.sequence > 0) append(said, " after report {}", launch.resume.sequence);
  if (const std::string config = values_text(launch.config); !config.empty())
    append(said, ", with {}", config);
  said += ".\n";
  for (const std::string& note : plan_.notes) append(said, "{}\n", note);
  options_.say(said);
  FdPair ends = make_socket_pair(SocketKind::stream);
  link_.emplace(std::move(ends.ours));
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  return std::move(ends.theirs);
}

void Replay::serve(const std::stop_token& stop) {
  constexpr double kLookSeconds = 0.1;
  if (!link_->send(plan_.launch)) return;
  while (!has_finished_ && !stop.stop_requested()) {
    if (!link_->has_more() && !wait_readable(link_->fd(), kLookSeconds)) continue;
    auto message = link_->receive();
    if (!message) return;
    answer(*std::move(message));
  }
}

void Replay::answer(Message message) {
  const AttemptId attempt = plan_.launch.attempt;
  // The trial waits for the reply, so an error stops it and is thrown by finish().
  const auto reply = [&](std::uint64_t serial, const auto& make) {
    try {
      link_->send(make());
    } catch (...) {
      error_ = std::current_exception();
      link_->send(Reply{attempt, serial, Verdict::stop});
    }
  };
  std::visit(
      Overloaded{
          [&](ReportMessage& sent) {
            reply(sent.serial, [&] { return on_report(std::move(sent)); });
          },
          [&](FinalCheckpoint& saved) {
            reply(saved.serial,
                  [&] { return Reply{attempt, saved.serial, Verdict::stop, keep_checkpoint()}; });
          },
          [&](Rendezvous& rendezvous) { link_->send(rendezvous); },
          [&](Gather& gather) { link_->send(gather); },
          [&](Borrow&) {
            link_->send(Lent{.attempt = attempt,
                             .refusal = "A replayed trial cannot fit a trainer. The trainer had a "
                                        "run of its own, which can be replayed: tune.replay(its "
                                        "folder, trainer)."});
          },
          [&](Finished& finished) {
            failure_ = std::move(finished.failure);
            has_finished_ = true;
            link_->send(Dismiss{});
          },
          [](auto&) {},
      },
      message);
}

Reply Replay::on_report(ReportMessage sent) {
  const Report& report = reports_.emplace_back(std::move(sent.report));
  comparison_.add(report);
  // A program has printed its own.
  if (view_.state().settings().program() == nullptr)
    options_.say(format("Report {}: {}\n", report.sequence, values_text(report.metrics)));
  return {sent.attempt, sent.serial, should_stop(report) ? Verdict::stop : Verdict::proceed,
          sent.staged ? std::optional(keep_checkpoint()) : std::nullopt};
}

bool Replay::should_stop(const Report& report) {
  if (report.number("done").value_or(0) != 0) return true;
  if (plan_.stop_at) return report.sequence >= *plan_.stop_at;
  bool is_at_limit = scheduler_->has_reached_max_t(report);
  for (const auto& rule : stop_rules_)
    is_at_limit = rule->should_stop(trial_.id, report) || is_at_limit;
  // Time in a debugger must not end the replay sooner than the trial.
  return is_at_limit && report.sequence > trial_.sequence();
}

std::uint32_t Replay::keep_checkpoint() {
  const Launch& launch = plan_.launch;
  const std::vector<std::uint32_t> ranks(launch.rank.world_size, 0);
  commit_staging(launch.trial_path, launch.attempt.number, ranks, next_checkpoint_);
  // The trial may still be reading the one before.
  if (options_.output.empty() && next_checkpoint_ >= 2)
    remove_tree(format("{}/{}", launch.trial_path, checkpoint_name(next_checkpoint_ - 2)));
  return next_checkpoint_++;
}

void Replay::finish() {
  if (thread_.joinable()) thread_.join();
  remove_scratch();
  if (error_) std::rethrow_exception(error_);
  if (!options_.output.empty()) keep_working_files(options_.output, false, {});
}

std::uint64_t Replay::reports_missing() const {
  const std::uint64_t last = std::min(plan_.stop_at.value_or(UINT64_MAX), trial_.sequence());
  const std::uint64_t reached =
      reports_.empty() ? plan_.launch.resume.sequence : reports_.back().sequence;
  return last - std::min(last, reached);
}

bool Replay::matches() const { return comparison_.differences().empty() && reports_missing() == 0; }

std::string Replay::summary() const {
  std::string said = comparison_.text();
  if (const std::uint64_t missing = reports_missing(); missing > 0) {
    append(said, "The replay ended {} sooner than the trial.\n",
           count_of(static_cast<double>(missing), "report"));
  }
  if (const std::uint64_t more = reports_.size() - comparison_.compared(); more > 0) {
    append(said, "The replay went {} further than the trial.\n",
           count_of(static_cast<double>(more), "report"));
  }
  const Failure* stored = trial_.status == TrialStatus::failed ? trial_.failure.get() : nullptr;
  const bool is_same_failure =
      failure_ && stored != nullptr &&
      std::tie(failure_->type, failure_->message) == std::tie(stored->type, stored->message);
  if (failure_) {
    append(said, "The replay failed{}: {}\n", is_same_failure ? " as the trial did" : "",
           failure_->summary());
  }
  if (stored != nullptr && !is_same_failure)
    append(said, "In the run, the trial failed: {}\n", stored->summary());
  if (!options_.output.empty()) append(said, "The replay's files are in {}\n", options_.output);
  return said.empty() ? "The replay has ended, and made no report.\n" : said;
}

}  // namespace stretto
