#include "program/report_builder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/error.h"

namespace stretto {
namespace {

std::string_view split_of(const Pair& pair) {
  return split_named_by(std::string_view(pair.qualifier).substr(0, pair.qualifier.find(' ')));
}

std::string_view last_word_of(std::string_view name) { return name.substr(name.rfind(' ') + 1); }

// A name has its qualifier only where another value would have the same.
Dict named(std::vector<Pair> pairs) {
  std::map<std::string, int, std::less<>> sharing;
  for (const Pair& pair : pairs) ++sharing[std::string(last_word_of(pair.name))];
  std::map<std::string, int> uses;
  for (const Pair& pair : pairs) uses[pair.name] += pair.is_target ? 1 : 0;
  Dict metrics;
  for (Pair& pair : pairs) {
    std::string name = pair.name;
    if (!pair.is_target) {
      if (sharing.find(last_word_of(name))->second > 1) name = pair.full_name();
      if (const int use = ++uses[name]; use > 1) append(name, " ({})", use);
    }
    metrics.push_back({std::move(name), std::move(pair.value)});
  }
  return metrics;
}

bool same_number(const Value& one, const Value& other) {
  return to_text(one) == to_text(other) || (one.number() && one.number() == other.number());
}

}  // namespace

bool is_running_best(const Pair& pair) {
  return pair.qualifier.ends_with("best") || pair.qualifier.ends_with("Best");
}

void ReportBuilder::refuse(const Pair& one, const Pair& other) const {
  require(one.qualifier == other.qualifier,
          "The program prints two metrics named '{}'. Choose one with --metric '{}' or --metric "
          "'{}'.",
          target_, one.full_name(), other.full_name());
  fail(ErrorKind::invalid,
       "The program prints two values of '{}' on one line. Give them different names, or pick one "
       "with --pattern.",
       target_);
}

const Pair* ReportBuilder::target_in(const std::vector<Pair>& line) const {
  // The exact name comes first, and a running best last.
  const auto rank = [](const Pair& pair) {
    if (pair.qualifier.empty()) return 2;
    return is_running_best(pair) ? 0 : 1;
  };
  const Pair* chosen = nullptr;
  for (const Pair& pair : line) {
    if (pair.is_target && (chosen == nullptr || rank(pair) > rank(*chosen))) chosen = &pair;
  }
  if (chosen == nullptr) return nullptr;
  const bool is_another_metric = is_running_best(*chosen)
                                     ? source_ && !is_running_best(*source_)
                                     : seen_alone_ && !split_of(*chosen).empty();
  if (is_another_metric) return nullptr;
  for (const Pair& pair : line) {
    if (pair.is_target && rank(pair) == rank(*chosen) &&
        (pair.qualifier != chosen->qualifier || !same_number(pair.value, chosen->value)))
      refuse(*chosen, pair);
  }
  return chosen;
}

// "first loss" and "last loss" are one metric. Two splits are not, nor are names that take turns.
void ReportBuilder::note_source(const Pair& target) {
  if (target.qualifier.empty()) {
    seen_alone_ = true;
  } else if (source_ && !source_->qualifier.empty() && source_->qualifier != target.qualifier &&
             !is_running_best(*source_)) {
    const bool differ_in_split = !split_of(*source_).empty() && !split_of(target).empty() &&
                                 split_of(*source_) != split_of(target);
    if (differ_in_split || earlier_qualifiers_.contains(target.qualifier)) refuse(*source_, target);
    earlier_qualifiers_.insert(source_->qualifier);
  }
  source_ = target;
}

bool ReportBuilder::is_report(const std::vector<Pair>& line) const {
  return target_.empty() ? !line.empty() : target_in(line) != nullptr;
}

std::optional<PrintedReport> ReportBuilder::add(std::vector<Pair> line) {
  const Pair* target = target_in(line);
  const bool reports = is_report(line);
  if (target != nullptr) note_source(*target);
  std::set<std::pair<std::string_view, std::string_view>> renewed;
  for (const Pair& pair : line) renewed.emplace(pair.name, pair.qualifier);
  std::erase_if(pending_,
                [&](const Pair& old) { return renewed.contains({old.name, old.qualifier}); });

  PrintedReport report;
  const std::string qualifier = target != nullptr ? target->qualifier : "";
  for (Pair& pair : line) {
    if (pair.name == kCheckpointName && pair.value.as<std::string>() != nullptr) {
      report.checkpoint = to_text(pair.value);
      continue;
    }
    const bool is_repeat =
        pair.is_target && target != nullptr && &pair != target && pair.qualifier == qualifier;
    pair.is_target = &pair == target;
    if (!is_repeat && (reports || pending_.size() < kMostPairs))
      pending_.push_back(std::move(pair));
  }
  if (!reports) return std::nullopt;
  report.metrics = take_rest();
  return report;
}

Dict ReportBuilder::take_rest() { return named(std::exchange(pending_, {})); }

}  // namespace stretto
