#pragma once

#include <memory>
#include <set>

#include "schedule/forecast.h"
#include "schedule/scheduler.h"

namespace stretto {

// A run's curves and costs, as far as a forecast needs them, and what they show of how long trials
// are. It keeps a reading for each rung that a trial has reached.
class CurveStore {
 public:
  static constexpr std::size_t kMostRungs = 62;

  // The first rung lies at `first_rung`. No trial goes beyond `most_time`.
  CurveStore(const Space& space, double first_rung, double most_time);

  void add(const Value& config);
  void move(TrialId trial, const Value& config) { at(trial).curve.point = place(config); }
  // The curves stay, and their configs get their places in the run's present space.
  void move_to_space_of(const RunState& run);
  // Returns whether the trial has reached a new rung.
  bool on_report(TrialId trial, double time, double loss, double total_seconds);
  void on_completed(TrialId trial);
  // It has failed or diverged, and gets no further than it has come.
  void on_lost(TrialId trial);

  std::size_t size() const { return trials_.size(); }
  Prospect& at(TrialId trial) { return trials_[index_of(trial)].prospect; }
  const Prospect& at(TrialId trial) const { return trials_[index_of(trial)].prospect; }
  double best_loss(TrialId trial) const { return trials_[index_of(trial)].best; }
  double best_loss() const { return best_; }
  const std::shared_ptr<const Encoding>& encoding() const { return encoding_; }
  bool has_tried(const Point& point) const;
  // Any further trial would repeat a config.
  bool has_tried_all() const;

  // The number of rungs up to that time, and the time of a rung, from 0.
  std::size_t rungs_up_to(double time) const;
  double time_of(std::size_t rung) const;
  // Trials are judged at the rungs from the first of these, and before the second.
  std::size_t first_rung() const { return first_rung_; }
  std::size_t end_rung() const { return end_rung_; }
  // A trial at this time is at one of those rungs, or between two.
  bool is_judged(double time) const;
  // Until a trial has completed, the last time is a guess that grows with the trials.
  TimeSpan span() const { return {time_of(first_rung_), last_time_}; }
  // That of the best trials.
  double length() const { return length_; }
  bool any_completed() const { return !champions_.empty(); }
  double furthest() const { return furthest_; }

 private:
  struct Record {
    Prospect prospect;
    double best = HUGE_VAL;
    // The highest that it has reached, in any attempt.
    std::size_t rungs = 0;
  };

  void take_space(const Space& space);
  Point place(const Value& config);
  void end_curve(Record& record, double loss);
  void update_span();

  std::shared_ptr<const Encoding> encoding_;
  bool may_repeat_ = false;
  double first_time_;
  double most_time_;
  std::vector<Record> trials_;
  std::set<std::uint64_t> tried_;
  double best_ = HUGE_VAL;
  double furthest_ = 0;
  double longest_completed_ = 0;
  // The losses and lengths of the best few trials that have completed.
  std::multiset<std::pair<double, double>> champions_;
  double last_time_ = 0;
  double length_ = 0;
  std::size_t first_rung_ = 0;
  std::size_t end_rung_ = 0;
};

}  // namespace stretto
