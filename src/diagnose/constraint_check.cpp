// A run in which no trial meets the constraints.
#include "diagnose/check.h"
#include "state/ranking.h"

namespace stretto {
namespace {

class ConstraintCheck final : public Check {
 public:
  using Check::Check;

  void on_run_end(NewFindings& out) override {
    std::string evidence = unmet_constraints(state());
    if (evidence.empty()) return;
    out.push_back(
        {{.code = "constraints-unmet",
          .evidence = std::move(evidence),
          .fix = "Run more trials, widen the space, or start a run with looser constraints."},
         {}});
  }
};

}  // namespace

std::unique_ptr<Check> make_constraint_check(const RunState& run) {
  return std::make_unique<ConstraintCheck>(run);
}

}  // namespace stretto
