#pragma once

#include <cmath>
#include <string>
#include <tuple>
#include <vector>

#include "journal/reader.h"
#include "report/timeline.h"
#include "results/run_view.h"

namespace stretto {

// What the dashboard shows of a run's past. It reads each entry of the journal once.
class RunHistory {
 public:
  // It keeps the curves of those metrics and trials.
  RunHistory(const RunView& view, std::vector<std::string> metrics, KeptTrials kept);

  // False if the run has changed so that it must be read anew.
  bool suits(const RunView& view, const std::vector<std::string>& metrics) const;
  void catch_up(const RunView& view);

  double reported_at(TrialId trial) const { return reported_at_.at(index_of(trial)); }
  // The time, the value and the trial of each new best value; of very many, an even sample.
  List records() const;
  // The time, the text and any refusal of the latest instructions, and how many there have been.
  Dict instructions() const;
  Dict timeline(double end) const { return Timeline(timeline_).finish(end, kept_); }
  // Each metric has a list for each kept trial, in which steps and values alternate.
  List curves() const;

 private:
  using Curve = std::vector<std::pair<std::uint64_t, double>>;

  void on_instruction(const Instructed& instructed, double now);
  void on_report(const Reported& reported, double now);

  std::vector<std::string> metrics_;
  KeptTrials kept_;
  Objective objective_;
  // It holds no configs and no metrics, which would double the memory that a page takes.
  RunState so_far_;
  JournalEnd read_to_;
  Timeline timeline_;
  std::vector<std::vector<Curve>> curves_;
  std::vector<double> reported_at_;
  double best_score_ = -HUGE_VAL;
  std::vector<std::tuple<double, double, TrialId>> records_;
  List instructions_;
};

// Six digits are more than a chart shows, and a third of the text.
Value shortened(double number);

}  // namespace stretto
