#include "control/stored_study.h"

#include <algorithm>

#include "core/error.h"
#include "engine/definitions.h"
#include "engine/outcome.h"
#include "os/files.h"
#include "os/network.h"
#include "os/process.h"
#include "results/names.h"
#include "search/feed.h"
#include "space/edit.h"

namespace stretto {
namespace {

RunLocation prepared_location(const std::string& folder) {
  make_directories(journal_directory(folder));
  return {folder, std::max(newest_run(folder), 1U)};
}

}  // namespace

StoredStudy::StoredStudy(Settings settings, const std::string& folder)
    : location_(prepared_location(folder)),
      lease_(lock_file(folder), folder),
      settings_(std::move(settings)),
      searcher_(make_searcher(settings_)) {
  lease_.name_run(location_.run);
  const JournalEnd end = read_journal(location_, [this](Entry&& entry, std::string_view) {
    const Entry next = std::move(entry);
    policies_.replay(next);
    tell(*searcher_, next);
    return true;
  });
  journal_ = std::make_unique<JournalWriter>(location_, end);
  if (run().entry_count() > 0) return;
  begin();
  rest();
}

StoredStudy::~StoredStudy() {
  try {
    rest();
    journal_->finish();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): every call has written its own facts.
  }
}

void StoredStudy::begin() {
  if (std::exchange(has_begun_, true)) return;
  if (run().entry_count() > 0) settings_.space = run().settings().space;
  record(RunStarted{settings_});
  for (const TrialId id : TrialSet(run().running()))
    record(StatusChanged{id, TrialStatus::pending});
  // The trials ask for nothing, so one empty node holds them all.
  record(NodeJoined{{.hostname = host_name()}});
}

void StoredStudy::rest() {
  if (!has_begun_ || !run().running().empty()) return;
  record(RunEnded{Ending::drained});
  has_begun_ = false;
  write();
}

void StoredStudy::record(Fact fact) {
  const Entry entry{clock_.now(), std::move(fact)};
  policies_.absorb(entry);
  journal_->append(entry);
  searcher_is_outdated_ = searcher_is_outdated_ || outdates_searcher(entry);
  if (!searcher_is_outdated_) tell(*searcher_, entry);
}

void StoredStudy::write() {
  lease_.confirm();
  journal_->flush();
  journal_->sync_if_due(clock_.now());
}

TrialId StoredStudy::create(Value config, bool is_added) {
  TrialCreated trial{.trial = static_cast<TrialId>(run().trials().size()),
                     .config = std::move(config),
                     .is_added = is_added};
  trial.directory = trial_directory(run(), trial, "");
  record(std::move(trial));
  return run().trials().back().id;
}

std::optional<TrialId> StoredStudy::ask(bool again) {
  begin();
  const auto is_next = [&](TrialId id) { return again || run().trial(id).attempts == 0; };
  const auto waiting = std::ranges::find_if(run().pending(), is_next);
  std::optional<TrialId> trial;
  if (waiting != run().pending().end()) {
    trial = *waiting;
  } else if (run().has_undrawn_trials()) {
    trial = create(suggest(std::nullopt), false);
  }
  if (trial) running(*trial);
  write();
  return trial;
}

Value StoredStudy::suggest(const std::optional<Dict>& fixed) {
  if (std::exchange(searcher_is_outdated_, false)) {
    write();
    searcher_ = make_searcher(run().settings());
    read_journal(location_, [this](Entry&& entry, std::string_view) {
      const Entry next = std::move(entry);
      tell(*searcher_, next);
      return true;
    });
  }
  Prepare prepare{static_cast<TrialId>(run().trials().size()), policies_.scheduler().advice()};
  if (fixed)
    prepare.within = std::make_shared<Space>(with_fixed_values(run().settings().space, *fixed));
  return std::get<Value>(answer_to(prepare, *searcher_, settings_.search_seed));
}

TrialId StoredStudy::add(const Dict& values, bool is_whole) {
  begin();
  const TrialId trial = create(is_whole ? Value(values) : suggest(values), true);
  write();
  return trial;
}

const Trial& StoredStudy::running(TrialId trial) {
  begin();
  require(index_of(trial) < run().trials().size(), "There is no trial {}.", index_of(trial));
  const Trial& known = run().trial(trial);
  require(!known.is_final(), "Trial {} has already ended.", index_of(trial));
  if (known.status == TrialStatus::running) return known;
  if (!known.request.empty()) record(RequestChanged{trial, {}});
  const auto node = static_cast<NodeId>(run().cluster().node_count() - 1);
  record(AttemptPlaced{trial, {{node}}});
  reports_[trial] = 0;
  return known;
}

void StoredStudy::define(TrialDefined said) {
  if (said.end != TrialDefined::End::none || run().trial(said.trial).attempts > 0)
    running(said.trial);
  begin();
  record(as_fact(run(), std::move(said)));
  write();
}

bool StoredStudy::report(TrialId trial, Value metrics) {
  const Trial& known = running(trial);
  const double seconds = run().elapsed(clock_.now()) - known.placed_at;
  const std::uint64_t count = ++reports_[trial];
  Report report{.sequence = count,
                .metrics = std::move(metrics),
                .unix_time = unix_now(),
                .step_seconds = seconds - (count > 1 && known.last ? known.last->total_seconds : 0),
                .total_seconds = seconds,
                .steps_since_restore = count,
                .seconds_since_restore = seconds,
                .pid = own_pid(),
                .node = known.node()};
  report.violation = run().violation_of(known, report);
  const Decision decision = policies_.judge(known, report, false);
  report.forecast = decision.forecast;
  record(Reported{trial, std::move(report)});
  if (auto task = policies_.take_forecast_task())
    policies_.on_forecast(make_forecast(*std::move(task)));
  write();
  return decision.verdict == Verdict::stop;
}

void StoredStudy::end(TrialId trial, std::optional<Failure> failure) {
  const StopReason reason = reason_for_return(running(trial));
  record(failure ? StatusChanged{trial, TrialStatus::failed, StopReason::none, std::move(failure)}
                 : StatusChanged{trial, TrialStatus::terminated, reason});
  reports_.erase(trial);
  write();
}

}  // namespace stretto
