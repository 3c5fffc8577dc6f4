#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "view/status.h"
#include "wire/messages.h"

namespace stretto {

// Failures and findings are printed in every style.
enum class ConsoleStyle : std::uint8_t { quiet, plain, terminal, notebook };

struct ConsoleOptions {
  ConsoleStyle style = ConsoleStyle::plain;
  bool colour = false;
  // Trials' output is shown as well as kept.
  bool echo = true;
  Columns columns;
  // Between plain status lines.
  double status_interval_s = 30;

  std::function<void(Stream, const std::string&)> print;
  // Replaces the live view: lines for a terminal, HTML for a notebook.
  std::function<void(const std::string&)> show;
};

// The call that carries a run on.
std::string how_to_resume(const Settings& settings, const std::string& folder);

// Tells the user what a run is doing.
class Console {
 public:
  Console(const RunState& run, std::string folder, ConsoleOptions options);

  void observe(const Entry& entry);
  void on_output(const Output& output);
  // Call it several times a second.
  void refresh(double now);
  // A new run starts in the folder of the one at this address.
  void announce_earlier_run(const std::string& address);
  void notice(const std::string& line);
  // A warning is printed whatever the console's style.
  void warn(const std::string& line) { print(Stream::err, line + "\n"); }

 private:
  struct Source {
    TrialId trial{};
    std::uint32_t rank = 0;
    Stream stream = Stream::out;

    auto operator<=>(const Source&) const = default;
  };
  struct FirstFailure {
    TrialId trial{};
    std::string summary;
  };

  void on_start(double now);
  void announce_omissions();
  void announce_limit(const Trial& trial);
  void announce_idle_gpus(const NodeSpec& node);
  void announce_auto(const Reported& reported);
  void on_status(const Trial& trial, const StatusChanged& change, double now);
  void on_failure(const Trial& trial, const StatusChanged& change, const Failure& failure,
                  double now);
  void on_finding(const Finding& finding);
  void on_end(const RunEnded& ended, double now);
  void announce_report(const Reported& reported, double now);
  void echo_lines(const Source& source, std::string_view lines);
  void print(Stream stream, const std::string& lines);
  void flush_echo();
  bool may_print_line(double now);
  void show_status(double now);

  const RunState& run_;
  std::string folder_;
  ConsoleOptions options_;
  std::size_t done_before_ = 0;
  double next_status_ = 0;
  double line_allowance_time_ = 0;
  std::map<std::string, FirstFailure> failures_;
  std::map<Source, std::string> partial_lines_;
  std::array<std::string, 2> echo_;
  bool echo_was_cut_ = false;
  bool announce_auto_ = false;
  bool told_of_idle_gpus_ = false;
  bool told_of_limit_ = false;
};

}  // namespace stretto
