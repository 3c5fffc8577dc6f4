#pragma once

#include <deque>
#include <span>
#include <vector>

#include "search/pareto.h"
#include "search/searcher.h"
#include "space/encoding.h"

namespace stretto {

// What a searcher knows of one trial.
struct Observation {
  Point point;
  // The first objective after each report, turned so that less is better. NaN is infinite here.
  std::vector<double> curve;
  // The latest of every objective; empty until there is one.
  Losses losses;
  // It is empty while the trial runs.
  std::optional<TrialEnd> end;
  // That of its latest report.
  double violation = 0;

  // It has values, and has neither failed nor diverged.
  bool scored() const;
  // The reports up to which it can be compared: any number, once it has run its course.
  std::size_t horizon() const;
  bool pending() const { return !end && losses.empty(); }
};

using Observations = std::vector<const Observation*>;

// Trials from best to worst.
struct Ranking {
  Observations trials;
  // How many are known to be better, plus half of those that tie. It never falls along `trials`.
  std::vector<double> places;
  // Every trial has run its course on one objective, so the losses themselves can be compared.
  bool by_final_loss = false;

  std::size_t size() const { return trials.size(); }
  // What the places would be in a standard normal sample.
  std::vector<double> normal_scores() const;
};

// A trial that is still running, or was cut short, is compared with the others as they were after
// as many reports. Those that miss a constraint follow, by how far they miss it, and those that are
// not scored() are last.
Ranking rank(const Observations& trials);

// A run's trials as models see them.
class Evidence {
 public:
  explicit Evidence(std::vector<Objective> objectives) : objectives_(std::move(objectives)) {}

  // Trials are numbered in the order in which they are added. Models see only those that `count`.
  std::size_t add(Point point, bool counts = true);
  void move(std::size_t trial, Point point) { trials_.at(trial).point = std::move(point); }
  void on_report(std::size_t trial, const Report& report);
  void on_ended(std::size_t trial, TrialEnd end);

  std::size_t size() const { return trials_.size(); }
  // Every trial that has ended, in the order in which it first did.
  const Observations& ended() const { return ended_; }

  // Some trial was stopped or paused after fewer reports than another has made.
  bool has_partial_curves() const { return shortest_cut_ < longest_curve_; }
  // These two leave out old and mediocre trials, so that their cost has a bound.
  Ranking ranking() const;
  Observations pending() const;

 private:
  struct Record : Observation {
    bool in_view = false;
    bool has_ended = false;
    bool counts = true;
  };

  void keep_in_view(Record& record);
  void narrow_view();

  std::vector<Objective> objectives_;
  std::deque<Record> trials_;
  std::vector<Record*> view_;
  Observations ended_;
  std::size_t shortest_cut_ = SIZE_MAX;
  std::size_t longest_curve_ = 0;
};

}  // namespace stretto
