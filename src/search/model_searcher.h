#pragma once

#include <functional>
#include <unordered_set>

#include "search/model.h"
#include "search/sobol.h"
#include "space/variants.h"

namespace stretto {

// It is equal for points that stand for one config.
std::uint64_t fingerprint(const Point& point);

// What all searchers but grid and random search share: "points_to_evaluate" come first, "evaluated"
// holds trials from elsewhere, and no config comes twice while an untried one remains.
class ModelSearcher final : public Searcher {
 public:
  using MakeModel = std::function<std::unique_ptr<Model>(const SearchTask&, const Encoding&)>;

  // Without a model, it follows a Sobol sequence.
  ModelSearcher(const SearchTask& task, const MakeModel& make_model);

  Suggestion suggest(TrialId trial) override;
  std::optional<Value> suggest_for_added(TrialId trial) override { return propose(trial); }
  bool learns() const override { return true; }
  void on_advice(const Advice& advice) override;
  void on_created(TrialId trial, const Value& config) override;
  void on_added(TrialId trial, const Value& config) override;
  void on_defined(TrialId trial, const Value& config) override;
  void on_report(TrialId trial, const Report& report) override;
  void on_ended(TrialId trial, TrialEnd end) override;

 private:
  Value propose(TrialId trial);
  void add_evaluated(const Value& evaluated);
  bool is_untried(const Point& point) const;
  std::optional<Point> find_untried(const Point& wanted, Random& random);

  Encoding encoding_;
  Variants presets_;
  Sobol sobol_;
  std::unique_ptr<Model> model_;
  std::uint64_t seed_;
  bool takes_advice_;
  Advice advice_;
  Evidence evidence_;
  // The evidence holds this many evaluated trials before the run's own.
  std::size_t evaluated_ = 0;
  std::uint32_t added_ = 0;
  std::unordered_set<std::uint64_t> tried_;
  // Every config before this one in the encoding's order has been tried.
  std::uint64_t scanned_ = 0;
};

}  // namespace stretto
