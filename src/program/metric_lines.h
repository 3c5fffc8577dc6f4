#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "program/child.h"
#include "program/metric_patterns.h"
#include "program/progress_bar.h"
#include "program/report_builder.h"

namespace stretto {

// wandb_bridge.py prints this before what a program has logged.
constexpr std::string_view kWandbMark = "wandb.log: ";

// Finds reports in what one start of a program prints.
class MetricLines {
 public:
  MetricLines(const std::string& target, const MetricPatterns& patterns)
      : target_(target), patterns_(patterns), builder_(target) {}

  std::vector<PrintedReport> read(const Child::Line& line);
  // The reports that waited to see whether they would be drawn over.
  std::vector<PrintedReport> finish();
  // The metrics that no report has followed.
  Dict take_rest();

 private:
  // A bar gives one report, from its last drawing, each time that it starts again.
  struct Bar {
    BarDrawing drawing;
    std::vector<Pair> pairs;
    std::uint64_t drawn_at = 0;
    bool ended_line = false;
    // The program prints the metric on lines of its own while it shows this bar.
    bool is_redundant = false;
  };

  void read_printed(const Child::Line& line);
  void read_logged(std::string_view json);
  std::vector<Pair> pairs_of(std::string_view line) const;
  std::vector<Pair> free_pairs(std::string_view line) const;
  void on_bar(BarDrawing drawing, bool ends_line);
  void on_line(std::vector<Pair> pairs);
  void report_keras_bar();
  void report_bar(Bar& bar);
  void report_bars();

  std::string target_;
  const MetricPatterns& patterns_;
  ReportBuilder builder_;
  // For each stream, the last drawing of its unfinished line that had metrics.
  std::array<std::vector<Pair>, 2> drawn_;
  // A callback's message ends the line of a full bar, and Keras then draws it again.
  std::vector<Pair> keras_bar_;
  std::uint64_t keras_bar_at_ = 0;
  std::map<std::string, Bar> bars_;
  std::uint64_t drawings_ = 0;
  bool bars_report_ = false;
  std::vector<PrintedReport> ready_;
  // Once a program has started a W&B run, what it prints counts only if it never logs the metric.
  // It may well print a training loss under the name that it logs its validation loss by.
  std::optional<ReportBuilder> logged_;
  bool has_logged_metric_ = false;
  std::vector<PrintedReport> held_back_;
};

}  // namespace stretto
