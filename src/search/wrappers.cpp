#include "search/wrappers.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <unordered_map>

namespace stretto {
namespace {

constexpr const char* kIndexKey = "__trial_index__";

class Repeated final : public Searcher {
 public:
  Repeated(std::unique_ptr<Searcher> inner, std::size_t repeat, bool set_index,
           std::vector<Objective> objectives)
      : inner_(std::move(inner)),
        repeat_(repeat),
        set_index_(set_index),
        objectives_(std::move(objectives)) {}

  Suggestion suggest(TrialId /*trial*/) override {
    const std::size_t index = members_.size() % repeat_;
    Suggestion suggestion =
        index == 0 ? inner_->suggest(group_of(members_.size())) : newest_config_;
    auto* config = std::get_if<Value>(&suggestion);
    if (config != nullptr && config->as<Dict>() != nullptr && set_index_)
      set(*config->as<Dict>(), kIndexKey, static_cast<std::int64_t>(index));
    return suggestion;
  }

  bool learns() const override { return true; }
  void on_advice(const Advice& advice) override { inner_->on_advice(advice); }

  void on_created(TrialId trial, const Value& config) override {
    const std::size_t position = position_of_[trial] = members_.size();
    members_.emplace_back().values.resize(objectives_.size(), NAN);
    if (position % repeat_ != 0) return;
    newest_config_ = config;
    if (auto* dict = newest_config_.as<Dict>(); dict != nullptr && set_index_)
      std::erase_if(*dict, [](const Item& item) { return item.key == kIndexKey; });
    inner_->on_created(group_of(position), newest_config_);
  }

  void on_report(TrialId trial, const Report& report) override {
    if (!position_of_.contains(trial)) return;
    Member& member = members_[position_of_[trial]];
    member.end.reset();
    member.violation = report.violation;
    for (std::size_t index = 0; index < objectives_.size(); ++index)
      member.values[index] =
          report.number(objectives_[index].metric).value_or(member.values[index]);
  }

  void on_ended(TrialId trial, TrialEnd end) override {
    if (!position_of_.contains(trial)) return;
    members_[position_of_[trial]].end = end;
    const TrialId number = group_of(position_of_[trial]);
    const std::size_t first = index_of(number) * repeat_;
    if (first + repeat_ > members_.size()) return;
    const auto group = std::span(members_).subspan(first, repeat_);
    if (!std::ranges::all_of(group, [](const Member& each) { return each.end.has_value(); }))
      return;
    const bool failed = std::ranges::all_of(group, &Member::failed);
    const double violation = std::ranges::max(group, {}, &Member::violation).violation;
    if (!failed)
      inner_->on_report(number,
                        {.sequence = 1, .metrics = means_of(group), .violation = violation});
    inner_->on_ended(number, failed ? TrialEnd::failed : TrialEnd::completed);
  }

 private:
  struct Member {
    std::vector<double> values;
    std::optional<TrialEnd> end;
    double violation = 0;

    bool failed() const { return end == TrialEnd::failed; }
  };

  TrialId group_of(std::size_t position) const { return static_cast<TrialId>(position / repeat_); }

  Dict means_of(std::span<const Member> group) const {
    Dict means;
    for (std::size_t index = 0; index < objectives_.size(); ++index) {
      double sum = 0;
      double count = 0;
      for (const Member& member : group) {
        if (member.failed() || std::isnan(member.values[index])) continue;
        sum += member.values[index];
        count += 1;
      }
      means.push_back({objectives_[index].metric, count > 0 ? sum / count : NAN});
    }
    return means;
  }

  std::unique_ptr<Searcher> inner_;
  std::size_t repeat_;
  bool set_index_;
  std::vector<Objective> objectives_;
  std::vector<Member> members_;
  // A trial that the user has added is in no group.
  std::unordered_map<TrialId, std::size_t> position_of_;
  Value newest_config_;
};

// Passes on the calls that its subclasses have no part in.
class Wrapper : public Searcher {
 public:
  explicit Wrapper(std::unique_ptr<Searcher> inner) : inner_(std::move(inner)) {}

  std::optional<Value> suggest_for_added(TrialId trial) final {
    return inner_->suggest_for_added(trial);
  }
  void on_advice(const Advice& advice) final { inner_->on_advice(advice); }
  void on_defined(TrialId trial, const Value& config) final { inner_->on_defined(trial, config); }

 protected:
  std::unique_ptr<Searcher> inner_;
};

class Batched final : public Wrapper {
 public:
  Batched(std::unique_ptr<Searcher> inner, std::size_t size)
      : Wrapper(std::move(inner)), size_(size) {}

  Suggestion suggest(TrialId trial) override {
    if ((index_of(trial) - added_) % size_ == 0 && !live_.empty()) return NoSuggestion::not_yet;
    return inner_->suggest(trial);
  }

  void on_added(TrialId trial, const Value& config) override {
    ++added_;
    inner_->on_added(trial, config);
  }

  bool learns() const override { return true; }

  void on_created(TrialId trial, const Value& config) override {
    live_.insert(trial);
    inner_->on_created(trial, config);
  }

  void on_report(TrialId trial, const Report& report) override { inner_->on_report(trial, report); }

  // A paused trial may be waiting for others to be compared with, so it holds none back.
  void on_ended(TrialId trial, TrialEnd end) override {
    live_.erase(trial);
    inner_->on_ended(trial, end);
  }

 private:
  std::size_t size_;
  std::set<TrialId> live_;
  std::size_t added_ = 0;
};

class ByBestValues final : public Wrapper {
 public:
  ByBestValues(std::unique_ptr<Searcher> inner, Objective objective, std::string impute)
      : Wrapper(std::move(inner)), objective_(std::move(objective)), impute_(std::move(impute)) {}

  Suggestion suggest(TrialId trial) override { return inner_->suggest(trial); }
  bool learns() const override { return inner_->learns(); }

  void on_added(TrialId trial, const Value& config) override {
    trials_.resize(index_of(trial) + 1);
    inner_->on_added(trial, config);
  }

  void on_created(TrialId trial, const Value& config) override {
    trials_.emplace_back();
    inner_->on_created(trial, config);
  }

  void on_report(TrialId trial, const Report& report) override {
    const auto value = report.number(objective_.metric);
    if (!value) return;
    Values& values = trials_.at(index_of(trial));
    if (report.sequence == 1) values = {};
    values.sequence = report.sequence;
    values.violation = report.violation;
    if (std::isfinite(*value)) {
      values.latest = *value;
      if (objective_.score(*value) > objective_.score(values.best)) values.best = *value;
    }
    tell(trial, values.best);
  }

  void on_ended(TrialId trial, TrialEnd end) override {
    const Values& values = trials_.at(index_of(trial));
    if (end == TrialEnd::failed && impute_ != "worst" && !std::isnan(values.best)) {
      tell(trial, impute_ == "best" ? values.best : values.latest);
      end = TrialEnd::completed;
    }
    inner_->on_ended(trial, end);
  }

 private:
  struct Values {
    std::uint64_t sequence = 0;
    double best = NAN;
    double latest = NAN;
    double violation = 0;
  };

  void tell(TrialId trial, double value) {
    inner_->on_report(trial, {.sequence = trials_[index_of(trial)].sequence,
                              .metrics = Dict{{objective_.metric, value}},
                              .violation = trials_[index_of(trial)].violation});
  }

  Objective objective_;
  std::string impute_;
  std::vector<Values> trials_;
};

}  // namespace

std::unique_ptr<Searcher> by_best_values(std::unique_ptr<Searcher> inner, Objective objective,
                                         std::string impute) {
  return std::make_unique<ByBestValues>(std::move(inner), std::move(objective), std::move(impute));
}

std::unique_ptr<Searcher> repeated(std::unique_ptr<Searcher> inner, std::size_t repeat,
                                   bool set_index, std::vector<Objective> objectives) {
  return std::make_unique<Repeated>(std::move(inner), repeat, set_index, std::move(objectives));
}

std::unique_ptr<Searcher> batched(std::unique_ptr<Searcher> inner, std::size_t size) {
  return std::make_unique<Batched>(std::move(inner), size);
}

}  // namespace stretto
