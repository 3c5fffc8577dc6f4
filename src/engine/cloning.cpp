// The engine's part in population based training.
#include "core/random.h"
#include "engine/engine.h"
#include "schedule/mutation.h"

namespace stretto {
namespace {

// Its newest checkpoint is one that it saved under its present config.
bool can_be_cloned(const Trial& source) {
  return source.resume_point() != nullptr && !source.inherited;
}

}  // namespace

void Engine::propose_clone() {
  const auto exploit = policies_.scheduler().next_to_clone();
  if (!exploit) return;
  const Trial& source = state().trial(exploit->source);
  if (!can_be_cloned(source)) return;
  Random random = random_for(settings_.search_seed, SeedUse::mutation, index_of(exploit->trial))
                      .stream(state().trial(exploit->trial).sequence());
  Value config = source.config;
  if (const Pb2Explorer* bandit = policies_.bandit()) {
    config = bandit->explore(source, random);
  } else if (settings_.mutations.kind == SpaceKind::dict) {
    config =
        mutate(std::move(config), settings_.mutations, mutation_rule(settings_.scheduler), random);
  }
  exploring_ = true;
  commands_.emplace_back(
      Explore{{exploit->trial, source.id, source.checkpoints.back().index, std::move(config)},
              random.bits()});
}

void Engine::on_explored(Explored explored) {
  exploring_ = false;
  const Trial& trial = state().trial(explored.clone.trial);
  const Trial& source = state().trial(explored.clone.source);
  // The checkpoint is pinned only from here on. If it has been pruned, another will be proposed.
  if (trial.status != TrialStatus::paused || !source.keeps(explored.clone.checkpoint)) return;
  if (explored.request != trial.request)
    record(RequestChanged{trial.id, std::move(explored.request)});
  record(std::move(explored.clone));
}

}  // namespace stretto
