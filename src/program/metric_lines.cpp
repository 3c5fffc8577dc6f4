#include "program/metric_lines.h"

#include <algorithm>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "results/result.h"

namespace stretto {
namespace {

// Each file that a program downloads may have a bar of its own.
constexpr std::size_t kMostBars = 64;

// Such a key, which Stretto adds to results, would end a trial or move it in time.
bool is_reserved(const std::string& name) { return std::ranges::count(added_keys(), name) > 0; }

bool has_target(const std::vector<Pair>& pairs) {
  return std::ranges::any_of(pairs, &Pair::is_target);
}

std::vector<Pair> pairs_of_json(const Value& object, const std::string& target) {
  const bool is_report = target.empty() || object.find(target) != nullptr;
  std::vector<Pair> pairs;
  bool needs_target = is_report && !target.empty();
  for (const auto& [key, value] : *object.as<Dict>()) {
    Pair pair{to_text(key), "", value};
    // A nested target counts as the member that holds it.
    pair.is_target =
        needs_target && (object.child(target) != nullptr ? pair.name == target
                                                         : target.starts_with(pair.name + "/"));
    needs_target = needs_target && !pair.is_target;
    if (const auto* written = value.as<std::string>(); pair.is_target && written != nullptr)
      pair.value = parse_number(*written).value_or(value);
    const bool is_meant = is_report && (pair.name != "done" || value.as<bool>() != nullptr);
    if (is_meant || !is_reserved(pair.name)) pairs.push_back(std::move(pair));
  }
  return pairs;
}

}  // namespace

std::vector<Pair> MetricLines::free_pairs(std::string_view line) const {
  std::vector<Pair> pairs = pairs_in(line, target_);
  for (Pair& pair : pairs) {
    // "Loading done: 5" keeps its number, under the whole name.
    if (!pair.is_target && is_reserved(pair.name))
      pair = {pair.qualifier.empty() ? "" : pair.full_name(), "", pair.value};
  }
  std::erase_if(pairs, [](const Pair& pair) { return pair.name.empty(); });
  return pairs;
}

std::vector<Pair> MetricLines::pairs_of(std::string_view line) const {
  if (!patterns_.empty()) return patterns_.pairs_in(line);
  if (const auto json = line.starts_with('{') ? parse_json(line) : std::nullopt)
    return pairs_of_json(*json, target_);
  return free_pairs(line);
}

std::vector<PrintedReport> MetricLines::read(const Child::Line& line) {
  if (const std::size_t mark = line.text.find(kWandbMark); mark != std::string::npos) {
    if (line.is_whole) read_logged(trimmed(line.text.substr(mark + kWandbMark.size())));
  } else if (!has_logged_metric_) {
    read_printed(line);
    if (logged_) std::ranges::move(std::exchange(ready_, {}), std::back_inserter(held_back_));
  }
  return std::exchange(ready_, {});
}

void MetricLines::read_logged(std::string_view json) {
  const auto values = parse_json(json);
  // A pattern is the user's own word on where the metrics are.
  if (!values || values->as<Dict>() == nullptr || !patterns_.empty()) return;
  if (!logged_) logged_.emplace(target_);
  if (values->as<Dict>()->empty()) return;
  if (auto report = logged_->add(pairs_of_json(*values, target_))) {
    has_logged_metric_ = true;
    ready_.push_back(*std::move(report));
  }
}

Dict MetricLines::take_rest() {
  Value rest = has_logged_metric_ ? Dict() : builder_.take_rest();
  if (logged_) merge_into(rest, logged_->take_rest());
  return *rest.as<Dict>();
}

void MetricLines::read_printed(const Child::Line& line) {
  const std::string plain = without_controls(line.text);
  std::string_view words = trimmed(plain);
  if (!words.empty()) ++drawings_;
  if (auto drawing = patterns_.empty() && !words.starts_with('{') ? bar_in(words) : std::nullopt) {
    words = trimmed(std::exchange(drawing->rest, {}));
    on_bar(*std::move(drawing), line.is_whole);
  }
  const KerasLine kind = patterns_.empty() ? keras_line_kind(words) : KerasLine::other;
  std::vector<Pair> pairs =
      kind == KerasLine::unfinished_bar ? std::vector<Pair>() : pairs_of(words);
  if (kind == KerasLine::full_bar) {
    // Whole lines that follow each other are two bars.
    if (keras_bar_at_ + 1 == drawings_) report_keras_bar();
    keras_bar_ = std::exchange(pairs, {});
    if (line.is_whole) keras_bar_at_ = drawings_;
  } else if (kind != KerasLine::other || has_target(pairs)) {
    report_keras_bar();
  }
  std::vector<Pair>& drawn = drawn_.at(line.is_error ? 1 : 0);
  if (!pairs.empty() && (has_target(pairs) || !has_target(drawn))) drawn = std::move(pairs);
  if (line.is_whole && !drawn.empty()) on_line(std::exchange(drawn, {}));
}

void MetricLines::on_bar(BarDrawing drawing, bool ends_line) {
  if (bars_.size() >= kMostBars)
    std::erase_if(bars_, [](const auto& entry) { return entry.second.pairs.empty(); });
  if (bars_.size() >= kMostBars) report_bars();
  Bar& bar = bars_[drawing.identity];
  const bool is_next_line = bar.drawing.is_full && bar.ended_line && ends_line &&
                            bar.drawn_at + 1 == drawings_ && !drawing.epoch;
  const bool is_next_epoch = drawing.epoch != bar.drawing.epoch;
  const auto take_pairs = [&](const BarDrawing& counted_as) {
    std::vector<Pair> pairs = free_pairs(drawing.words);
    if (counted_as.count == 0 || bar.is_redundant || !has_target(pairs)) return;
    if (counted_as.epoch && std::ranges::find(pairs, "epoch", &Pair::name) == pairs.end())
      pairs.push_back({"epoch", "", *counted_as.epoch});
    bar.pairs = std::move(pairs);
  };
  // Before its first step, a bar still shows the numbers of the epoch before.
  if (drawing.lags && is_next_epoch && drawing.count == 0) take_pairs(bar.drawing);
  if (drawing.count < bar.drawing.count || is_next_epoch || is_next_line) report_bar(bar);
  take_pairs(drawing);
  bar.drawing = std::move(drawing);
  bar.drawn_at = drawings_;
  bar.ended_line = ends_line;
}

void MetricLines::on_line(std::vector<Pair> pairs) {
  if (builder_.is_report(pairs)) {
    const bool looks_back = std::ranges::all_of(
        pairs, [](const Pair& pair) { return !pair.is_target || is_running_best(pair); });
    if (bars_report_ || looks_back) {
      report_bars();
    } else {
      for (auto& [identity, bar] : bars_) {
        bar.is_redundant = bar.is_redundant || bar.drawing.count > 0;
        bar.pairs.clear();
      }
    }
  }
  if (auto report = builder_.add(std::move(pairs))) ready_.push_back(*std::move(report));
}

void MetricLines::report_keras_bar() {
  if (!keras_bar_.empty()) on_line(std::exchange(keras_bar_, {}));
}

void MetricLines::report_bar(Bar& bar) {
  if (bar.pairs.empty()) return;
  bars_report_ = true;
  if (auto report = builder_.add(std::exchange(bar.pairs, {})))
    ready_.push_back(*std::move(report));
}

void MetricLines::report_bars() {
  std::map<std::uint64_t, Bar*> in_order;
  for (auto& [identity, bar] : bars_) in_order[bar.drawn_at] = &bar;
  for (const auto& [drawn_at, bar] : in_order) report_bar(*bar);
}

std::vector<PrintedReport> MetricLines::finish() {
  if (has_logged_metric_) return {};
  ready_ = std::exchange(held_back_, {});
  report_keras_bar();
  for (std::vector<Pair>& drawn : drawn_) {
    if (!drawn.empty()) on_line(std::exchange(drawn, {}));
  }
  report_bars();
  return std::exchange(ready_, {});
}

}  // namespace stretto
