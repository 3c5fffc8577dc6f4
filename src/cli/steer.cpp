// The commands that change a run while it goes.
#include "cli/steer.h"

#include "cli/commands.h"
#include "cli/setting_options.h"
#include "control/run_handle.h"
#include "control/spec_parser.h"
#include "core/error.h"
#include "core/json.h"
#include "report/summary.h"
#include "view/table.h"

namespace stretto {
namespace {

constexpr std::string_view kWhenSteered =
    "\nIt works from any machine that sees the folder. If the run is not going, it applies at the\n"
    "next resume.";

// Parses the options, and gives the answer as they ask.
class SteeringCall {
 public:
  SteeringCall(Usage usage, const Words& words) {
    usage.purpose += kWhenSteered;
    usage.options.push_back(json_option(json_));
    named_ = parse_arguments(usage, words);
  }

  RunHandle run(std::size_t most_words = SIZE_MAX) const {
    return RunHandle(run_named_in(named_, most_words));
  }
  Words trials() const { return {named_.begin() + (named_.empty() ? 0 : 1), named_.end()}; }
  bool wants_json() const { return json_; }

  std::string text_of(const RunHandle::Answer& answer) const {
    if (!json_) return printable(answer.text);
    return strict_json(Dict{{"recorded", answer.is_recorded},
                            {"trial", answer.trial ? Value(*answer.trial) : Value()},
                            {"message", answer.text}});
  }

 private:
  bool json_ = false;
  Words named_;
};

std::string steer_stop(const Words& words) {
  const SteeringCall call(
      {"stop FOLDER [TRIAL...]",
       "Ends those trials at once, with no retry; their results and checkpoints stay. TRIAL is an\n"
       "id, a number or \"best\". Without any, it stops the whole run cleanly and waits for that.",
       {},
       "stretto stop results/sweep 7 12\nstretto stop results/sweep"},
      words);
  RunHandle run = call.run();
  if (!call.trials().empty()) return call.text_of(run.order(Order::stop, call.trials()));
  const RunHandle::Answer answer = run.stop_run();
  return call.wants_json() ? strict_json(run_summary(run.view())) : answer.text;
}

std::string steer_pause(const Words& words) {
  const SteeringCall call(
      {"pause FOLDER TRIAL...",
       "Holds those trials back until you continue them. A running one gives up its resources at\n"
       "its next report at which no work is lost.",
       {},
       "stretto pause results/sweep 7"},
      words);
  return call.text_of(call.run().order(Order::hold, call.trials()));
}

std::string steer_continue(const Words& words) {
  const SteeringCall call({"continue FOLDER TRIAL...",
                           "Runs those trials to their end, whatever the scheduler thinks of them. "
                           "They may be paused,\n"
                           "stopped early or failed, and start before any that wait.",
                           {},
                           "stretto continue results/sweep 7"},
                          words);
  return call.text_of(call.run().order(Order::run_on, call.trials()));
}

std::string steer_add(const Words& words) {
  Dict values;
  std::optional<std::string> source;
  const SteeringCall call(
      {"add FOLDER [--param NAME=VALUE]... [--from TRIAL]",
       "Runs one more trial next, with those values. The searcher chooses the others.",
       {{"param", "NAME=VALUE", "A number may lie outside the parameter's range",
         [&](const std::string& written) {
           const auto [name, value] = parse_assignment(written);
           set(values, name, parse_value(value));
         }},
        {"from", "TRIAL", "Take the other values from that trial, and go on from its checkpoint",
         [&](const std::string& trial) { source = trial; }}},
       "stretto add results/sweep --param lr=0.01\n"
       "stretto add results/sweep --from best --param lr=0.001"},
      words);
  return call.text_of(call.run(1).add(values, source));
}

std::string steer_set(const Words& words) {
  Dict settings;
  std::vector<DomainChange> domains;
  std::optional<Words> gpus;
  Usage usage{
      "set FOLDER [OPTIONS]",
      "Changes the space or the limits of a run. -1 lifts a limit.",
      {{"param", "NAME=DOMAIN",
        "A new domain, written as for `stretto run`. The searcher keeps what it has learned",
        [&](const std::string& written) {
          const auto [name, domain] = parse_assignment(written);
          domains.push_back({name, parse_domain(domain)});
        }},
       {"use-gpus", "LIST", "The GPUs that the run may use, such as 0,1 or node3:0,node3:1; or all",
        [&](const std::string& written) {
          gpus.emplace();
          for (const std::string& name : split(written, ',')) gpus->emplace_back(trimmed(name));
        }}},
      "stretto set results/sweep --param 'lr=loguniform(1e-5,1)'\n"
      "stretto set results/sweep --max-concurrent 2 --samples 200\n"
      "stretto set results/sweep --use-gpus 0,1"};
  for (const std::string_view id : kLiveSettings) {
    usage.options.push_back(
        setting_option(id, [&, id](const Value& value) { set(settings, std::string(id), value); }));
  }
  const SteeringCall call(std::move(usage), words);
  return call.text_of(call.run(1).set(std::move(settings), std::move(domains), gpus));
}

int print_answer(const std::string& answer) {
  print(answer);
  return kSuccess;
}

}  // namespace

std::string steer(const Words& words) {
  require(!words.empty(), "Say what to do: stop, pause, continue, add or set.");
  const Words rest(words.begin() + 1, words.end());
  if (words[0] == "stop") return steer_stop(rest);
  if (words[0] == "pause") return steer_pause(rest);
  if (words[0] == "continue") return steer_continue(rest);
  if (words[0] == "add") return steer_add(rest);
  if (words[0] == "set") return steer_set(rest);
  fail_unknown("instruction", words[0], {"stop", "pause", "continue", "add", "set"});
}

int stop_command(const Words& words) { return print_answer(steer_stop(words)); }
int pause_command(const Words& words) { return print_answer(steer_pause(words)); }
int continue_command(const Words& words) { return print_answer(steer_continue(words)); }
int add_command(const Words& words) { return print_answer(steer_add(words)); }
int set_command(const Words& words) { return print_answer(steer_set(words)); }

}  // namespace stretto
