#include "report/run_history.h"

#include <algorithm>

#include "core/text.h"
#include "state/instructions.h"
#include "view/front.h"

namespace stretto {
namespace {

// Over all curves, and of one.
constexpr std::size_t kMostPoints = 300'000;
constexpr std::size_t kMostPointsEach = 200;
constexpr std::size_t kMostRecords = 2000;
constexpr std::ptrdiff_t kMostInstructions = 200;
constexpr std::size_t kLongestInstruction = 500;

}  // namespace

Value shortened(double number) { return parse_number(format("{:.6g}", number)).value_or(Value()); }

RunHistory::RunHistory(const RunView& view, std::vector<std::string> metrics, KeptTrials kept)
    : metrics_(std::move(metrics)),
      kept_(std::move(kept)),
      timeline_(view.state(), so_far_),
      curves_(metrics_.size()) {
  if (const auto objectives = objectives_of(view.state()); !objectives.empty())
    objective_ = objectives[0];
}

bool RunHistory::suits(const RunView& view, const std::vector<std::string>& metrics) const {
  return metrics == metrics_ && timeline_.suits(view.state());
}

void RunHistory::catch_up(const RunView& view) {
  const RunState& run = view.state();
  if (so_far_.entry_count() == run.entry_count()) return;
  reported_at_.resize(run.trials().size(), NAN);
  for (std::vector<Curve>& of_metric : curves_) of_metric.resize(run.trials().size());
  const auto take_in = [&](Entry&& entry, std::string_view) {
    if (auto* reported = std::get_if<Reported>(&entry.fact)) {
      on_report(*reported, so_far_.elapsed(entry.time));
      reported->report.metrics = Dict{};
    } else if (auto* created = std::get_if<TrialCreated>(&entry.fact)) {
      created->config = Dict{};
    } else if (auto* instructed = std::get_if<Instructed>(&entry.fact)) {
      on_instruction(*instructed, so_far_.elapsed(entry.time));
      // The values could not be laid over a source's config, which is not there.
      if (auto* added = std::get_if<AddInstruction>(&instructed->instruction))
        added->values.clear();
    }
    so_far_.apply(entry);
    timeline_.observe(entry);
    return so_far_.entry_count() < run.entry_count();
  };
  read_to_ = read_journal(view.location(), take_in, read_to_);
}

List RunHistory::records() const {
  List records;
  for (const auto& [time, value, trial] : evenly_spread(records_, kMostRecords))
    records.emplace_back(List{shortened(time), shortened(value), std::int64_t{index_of(trial)}});
  return records;
}

List RunHistory::curves() const {
  const std::size_t kept =
      kept_.empty() ? reported_at_.size()
                    : static_cast<std::size_t>(std::count(kept_.begin(), kept_.end(), true));
  const std::size_t most = std::clamp<std::size_t>(
      kMostPoints / std::max<std::size_t>(metrics_.size() * kept, 1), 5, kMostPointsEach);
  List all;
  for (const std::vector<Curve>& of_metric : curves_) {
    List trials;
    for (std::uint32_t trial = 0; trial < of_metric.size(); ++trial) {
      if (!is_among(kept_, TrialId{trial})) continue;
      List points;
      for (const auto& [step, value] : evenly_spread(of_metric[trial], most))
        points.insert(points.end(), {static_cast<std::int64_t>(step), shortened(value)});
      trials.emplace_back(std::move(points));
    }
    all.emplace_back(std::move(trials));
  }
  return all;
}

Dict RunHistory::instructions() const {
  const std::ptrdiff_t count = std::ssize(instructions_);
  return {{"count", count},
          {"latest",
           List(instructions_.end() - std::min(count, kMostInstructions), instructions_.end())}};
}

void RunHistory::on_instruction(const Instructed& instructed, double now) {
  const auto brief = [](const std::string& text) {
    return std::string(cut(text, kLongestInstruction));
  };
  instructions_.emplace_back(List{shortened(now), brief(describe(so_far_, instructed.instruction)),
                                  brief(spell_settings(instructed.refusal, Spelling::command))});
}

void RunHistory::on_report(const Reported& reported, double now) {
  const Report& report = reported.report;
  reported_at_[index_of(reported.trial)] = now;
  for (std::size_t metric = 0; metric < metrics_.size() && is_among(kept_, reported.trial);
       ++metric) {
    Curve& curve = curves_[metric][index_of(reported.trial)];
    while (!curve.empty() && curve.back().first >= report.sequence) curve.pop_back();
    if (const double value = report.number(metrics_[metric]).value_or(NAN); std::isfinite(value))
      curve.emplace_back(report.sequence, value);
  }
  const double value = objective_.complete() ? report.number(objective_.metric).value_or(NAN) : NAN;
  if (!std::isfinite(value) || report.violation > 0 || objective_.score(value) <= best_score_)
    return;
  best_score_ = objective_.score(value);
  records_.emplace_back(now, value, reported.trial);
}

}  // namespace stretto
