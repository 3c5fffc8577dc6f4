// Best trials that crowd one end of a parameter's range, beyond which better ones may lie.
#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "diagnose/check.h"
#include "diagnose/effects.h"
#include "space/domain_text.h"
#include "space/edit.h"
#include "space/encoding.h"
#include "state/ranking.h"

namespace stretto {
namespace {

constexpr std::size_t kFewestForBounds = 16;
constexpr std::size_t kMostCrowding = 12;
// Of the best trials, this share must lie within that share of the range from its end.
constexpr double kCrowdingShare = 0.75;
constexpr double kEdgeShare = 0.1;
// A model may settle on a bound of a parameter that does not matter. So its effect must be clear,
// and at least this share of the largest.
constexpr double kLeastStandardErrors = 3.5;
constexpr double kLeastEffectShare = 0.5;

// The range with as much again beyond that end, or a decade more. None if the end is a natural one,
// such as 0, or 1 for a probability.
std::optional<Space> widened(Space domain, bool upwards) {
  const bool is_whole = domain.kind == SpaceKind::integer;
  const double width = domain.upper - domain.lower;
  const double factor = is_whole ? 4 : 10;
  if (upwards) {
    const bool may_be_share = !is_whole && domain.lower >= 0 && domain.upper <= 1;
    if (may_be_share && domain.upper == 1) return std::nullopt;
    domain.upper = domain.log ? domain.upper * factor : domain.upper + width;
    if (may_be_share) domain.upper = std::min(domain.upper, 1.0);
  } else {
    // Counts begin at 1, and the bounds of a stepped range are multiples of its step.
    const double least = domain.lower < 0 ? -HUGE_VAL : domain.step;
    if (domain.lower <= least) return std::nullopt;
    domain.lower = domain.log ? domain.lower / factor : domain.lower - width;
    domain.lower = std::max(domain.lower, least);
  }
  if (domain.step > 0 && domain.kind == SpaceKind::real) {
    domain.lower = std::ceil((domain.lower / domain.step) - 1e-9) * domain.step;
    domain.upper = std::floor((domain.upper / domain.step) + 1e-9) * domain.step;
  }
  if (is_whole) domain.lower = std::floor(domain.lower);
  return domain;
}

class BoundCheck final : public Check {
 public:
  using Check::Check;

  void on_trial_end(const Trial& /*trial*/, NewFindings& out) override {
    if (++ended_ < next_look_) return;
    // Looking sorts all trials, paused ones too, so the next look waits in proportion to them.
    next_look_ = ended_ + (state().trials().size() / 3);
    look(out);
  }
  void on_run_end(NewFindings& out) override { look(out); }

 private:
  void look(NewFindings& out) const {
    std::vector<const Trial*> ranked = leaders(state(), SIZE_MAX);
    std::erase_if(ranked, [](const Trial* it) { return it->rerun_of || it->source; });
    if (ranked.size() < kFewestForBounds) return;
    const std::vector<Effect> effects = effects_of(state(), ranked);
    double largest = 0;
    for (const Effect& effect : effects) largest = std::max(largest, effect.size);
    for (std::size_t at = 0; at < effects.size(); ++at) {
      if (effects[at].errors < kLeastStandardErrors ||
          effects[at].size < kLeastEffectShare * largest)
        continue;
      const Parameter& parameter = state().parameters()[at];
      const auto domain = domain_of(state().settings().space, parameter.name);
      if (domain && (domain->kind == SpaceKind::real || domain->kind == SpaceKind::integer))
        look_at(parameter, *domain, ranked, out);
    }
  }

  static void look_at(const Parameter& parameter, const Space& domain,
                      const std::vector<const Trial*>& ranked, NewFindings& out) {
    const Encoding encoding(domain);
    const double levels = encoding.axes()[0].levels;
    if (levels > 0 && levels < 4) return;
    const std::size_t crowd = std::clamp<std::size_t>(ranked.size() / 4, 5, kMostCrowding);
    std::vector<double> best;
    for (std::size_t place = 0; place < crowd; ++place) {
      const Value* value = parameter.in(ranked[place]->config);
      if (value != nullptr && value->number()) best.push_back(encoding.encode(*value)[0]);
    }
    if (best.empty()) return;
    const bool upwards = best.front() > 0.5;
    const double edge = std::max(kEdgeShare, levels > 0 ? 1 / levels : 0);
    const auto is_near = [&](double position) {
      return (upwards ? 1 - position : position) <= edge;
    };
    const auto near = static_cast<double>(std::ranges::count_if(best, is_near));
    const auto wider = widened(domain, upwards);
    if (!wider || near < kCrowdingShare * static_cast<double>(crowd) || !is_near(best.front()))
      return;
    const char* end = upwards ? "upper" : "lower";
    out.push_back(
        {{.code = "best-at-bound",
          .subject =
              format("{} {} {:g}", parameter.name, end, upwards ? domain.upper : domain.lower),
          .evidence = format("{:g} of the best {} trials have {} at the {} end of {}, so better "
                             "values may lie beyond it.",
                             near, crowd, parameter.name, end, describe(domain)),
          .fix = format("If such values make sense, widen it: stretto set FOLDER --param {}",
                        shell_line({format("{}={}", parameter.name, describe(*wider))}))},
         {}});
  }

  std::size_t ended_ = 0;
  std::size_t next_look_ = kFewestForBounds;
};

}  // namespace

std::unique_ptr<Check> make_bound_check(const RunState& run) {
  return std::make_unique<BoundCheck>(run);
}

}  // namespace stretto
