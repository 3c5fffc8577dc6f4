// Tunes one learning-curve table in the simulator, once for each seed, and prints a line for each:
// the [time, loss] of every new best, and the last loss of the run's best result. regret.py gives
// it the table, as Table.as_text writes it.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <sstream>

#include "core/error.h"
#include "core/json.h"
#include "search/simd.h"
#include "sim/simulation.h"
#include "state/ranking.h"

namespace stretto {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

class Words {
 public:
  explicit Words(std::istream& stream) {
    std::ostringstream all;
    all << stream.rdbuf();
    text_ = all.str();
  }

  std::string_view word() {
    require(next_ < text_.size(), "The table ends too soon.");
    const std::size_t first = next_;
    while (next_ < text_.size() && text_[next_] > ' ') ++next_;
    return std::string_view(text_).substr(first, next_++ - first);
  }
  double number() {
    const std::string_view digits = word();
    double number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
  }
  std::size_t count() { return static_cast<std::size_t>(number()); }

 private:
  std::string text_;
  std::size_t next_ = 0;
};

// An ordinal or a categorical is the position of its choice, the latter as a string.
struct Column {
  std::string type;
  double low = 0;
  double high = 0;
  bool log = false;
  std::vector<double> scaled;

  Space domain() const {
    if (type == "float") return real_range(low, high, 0, log);
    if (type == "int") return integer_range(low, high + 1, 1, log);
    std::vector<Space> options;
    for (int at = 0; at <= high; ++at)
      options.push_back(constant(type == "ordinal" ? Value(at) : Value(std::to_string(at))));
    return choice(std::move(options));
  }

  void add_distances(std::vector<double>& sums, const Value& value) const {
    if (const auto* category = value.as<std::string>()) {
      simd::add_mismatches(sums, scaled, std::stod(*category), 1);
      return;
    }
    const auto scale = [&](double number) { return log ? std::log(number) : number; };
    const double unit =
        (scale(value.number().value_or(0)) - scale(low)) / (scale(high) - scale(low));
    simd::add_squared_gaps(sums, scaled, unit, 1);
  }
};

struct Training {
  double epoch_seconds = 0;
  std::vector<double> losses;
};

struct Table {
  int workers;
  double budget;
  // What a start or a resume costs.
  double start_epochs;
  double max_epochs;
  bool reuses_rows;
  std::vector<Column> columns;
  std::vector<Training> rows;

  explicit Table(Words words)
      : workers(static_cast<int>(words.number())),
        budget(words.number()),
        start_epochs(words.number()),
        max_epochs(words.number()),
        reuses_rows(words.number() != 0),
        columns(words.count()),
        rows(words.count()) {
    for (Column& column : columns)
      column = {std::string(words.word()), words.number(), words.number(), words.number() != 0};
    for (Training& row : rows) {
      for (Column& column : columns) column.scaled.push_back(words.number());
      row.epoch_seconds = words.number();
      row.losses.resize(words.count());
      for (double& loss : row.losses) loss = words.number();
    }
  }

  Space space() const {
    List keys;
    std::vector<Space> domains;
    for (const Column& column : columns) {
      keys.emplace_back(format("x{}", keys.size()));
      domains.push_back(column.domain());
    }
    return dict_of(std::move(keys), std::move(domains));
  }

  std::size_t nearest_row(const Value& config, const std::vector<std::size_t>& used) const {
    std::vector<double> distances(rows.size());
    for (std::size_t at = 0; at < columns.size(); ++at)
      columns[at].add_distances(distances, config.as<Dict>()->at(at).value);
    if (!reuses_rows && used.size() < rows.size()) {
      for (const std::size_t row : used) distances[row] = kInfinite;
    }
    return static_cast<std::size_t>(std::ranges::min_element(distances) - distances.begin());
  }
};

struct Tuner {
  std::string searcher;
  std::string scheduler;
  bool checkpoints = true;

  Spec scheduler_spec(const Table& table) const {
    if (!scheduler.starts_with("asha")) return {scheduler, {}};
    return {"asha", Dict{{"max_t", table.max_epochs},
                         {"reduction_factor", 3},
                         {"promote", scheduler == "asha-promote"}}};
  }
};

List improvements(const Table& table, const Tuner& tuner, std::uint64_t seed) {
  sim::Simulation run =
      sim::simple_simulation(table.space(), -1, {"loss", Mode::min}, table.workers);
  run.settings.searcher = {tuner.searcher, {}};
  run.settings.scheduler = tuner.scheduler_spec(table);
  run.settings.search_seed = seed;
  run.settings.time_budget_s = table.budget;
  run.settings.silence_s = 100 * table.budget;

  // The row of each trial, and the last of its attempts to have paid for starting.
  std::vector<std::size_t> rows;
  std::vector<std::uint32_t> paid;
  run.workload.step = [&](const sim::StepContext& at) -> std::optional<sim::Step> {
    const std::size_t trial = index_of(at.attempt.trial);
    if (trial >= rows.size()) {
      require(trial == rows.size(), "Trials have started out of order.");
      rows.push_back(table.nearest_row(at.config, rows));
      paid.push_back(0);
    }
    const Training& training = table.rows[rows[trial]];
    const bool starts = std::exchange(paid[trial], at.attempt.number) != at.attempt.number;
    if (at.sequence > training.losses.size()) return std::nullopt;
    return sim::Step{training.epoch_seconds * (1 + (starts ? table.start_epochs : 0)),
                     Dict{{"loss", training.losses[at.sequence - 1]}}, tuner.checkpoints};
  };

  List seen;
  double best = kInfinite;
  run.observe = [&](const Entry& entry) {
    const auto* reported = std::get_if<Reported>(&entry.fact);
    if (reported == nullptr || reported->report.number("loss") >= best) return;
    best = reported->report.number("loss").value_or(best);
    seen.emplace_back(List{entry.time, best});
  };
  const auto state = sim::simulate(run).run;
  const std::vector<const Trial*> first = leaders(*state, 1);
  return {std::move(seen), first.empty() ? kInfinite : first[0]->value.value_or(kInfinite)};
}

void replay(const std::vector<std::string>& arguments) {
  require(arguments.size() >= 4,
          "Usage: bench-replay FIRST_SEED END_SEED SEARCHER SCHEDULER [--no-checkpoints] < TABLE");
  const Table table{Words(std::cin)};
  const Tuner tuner{arguments[2], arguments[3], arguments.back() != "--no-checkpoints"};
  for (auto seed = std::stoull(arguments[0]); seed < std::stoull(arguments[1]); ++seed) {
    std::string line;
    append_json(line, improvements(table, tuner, seed));
    std::cout << line << '\n';
  }
}

}  // namespace
}  // namespace stretto

int main(int count, char** arguments) {
  try {
    stretto::replay({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
