#pragma once

#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"

namespace stretto {

// The median stopping rule (Golovin et al., KDD 2017): a trial stops when its best result is worse
// than the median of the others' running means at that time. One that has too few others to be
// compared with lets those behind it catch up, if it can pause.
class MedianRule final : public Scheduler {
 public:
  MedianRule(const Spec& spec, Objective objective);

  void on_phase(TrialId trial, Phase phase) override;
  Decision on_report(TrialId trial, const Report& report) override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;
  std::optional<FirstRung> first_rung() const override;
  bool pauses() const override { return !hard_stop_; }

 private:
  // A curve up to one of its reports. The sum and the count leave the grace period out.
  struct Point {
    std::uint64_t sequence = 0;
    double time = 0;
    double best = -HUGE_VAL;
    double sum = 0;
    double count = 0;
  };

  struct Curve {
    std::vector<Point> points;
    double paused_at = -HUGE_VAL;
    // It has had its soft stop, and is not judged again.
    bool benched = false;

    double time() const { return points.empty() ? 0 : points.back().time; }
  };

  const Point& extend(Curve& curve, std::uint64_t sequence, ProgressReader::Reading reading) const;
  std::vector<double> means_of_others(TrialId trial, std::size_t most) const;
  Decision wait_for_others(const Curve& curve) const;

  ProgressReader progress_;
  double grace_period_;
  std::size_t min_samples_;
  double min_time_slice_;
  bool hard_stop_;
  std::vector<Curve> curves_;
  // The paused trials: those that wait for others, by how far they have come, and the benched.
  std::set<std::pair<double, TrialId>> yielded_;
  std::set<TrialId> benched_;
};

}  // namespace stretto
