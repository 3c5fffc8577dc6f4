#include "schedule/mutation.h"
#include "schedule/population.h"

namespace stretto {
namespace {

// Population based training (Jaderberg et al., 2017), in which a clone's config is a random
// mutation of its source's.
class Pbt final : public Population {
 public:
  explicit Pbt(const SchedulerTask& task)
      : Population(task), mutations_(task.settings.mutations), rule_(mutation_rule(task.spec)) {}

 private:
  std::function<Value(Random&)> config_for_clone_of(const Trial& source) const override {
    return [config = source.config, mutations = mutations_, rule = rule_](Random& random) {
      return mutations.kind == SpaceKind::dict ? mutate(config, mutations, rule, random) : config;
    };
  }

  Space mutations_;
  MutationRule rule_;
};

SchedulerKind describe_pbt() {
  return {
      {"pbt",
       {},
       "Population based training: the worst trials go on from the checkpoints of the best, with "
       "mutated configs",
       Population::options_and(
           {{"burn_in_period", 0, "No trial is compared before this time"},
            {"resample_probability", 0.25, "The chance that a mutated value is drawn anew"},
            {"perturbation_factors", List{1.2, 0.8},
             "A mutated number that is not drawn anew is multiplied by one of these, chosen at "
             "random"}})},
      scheduler_of<Pbt>,
      true};
}
const Registered<SchedulerKind> pbt(describe_pbt);

}  // namespace
}  // namespace stretto
