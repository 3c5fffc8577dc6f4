#include "control/trial_maker.h"

#include "core/error.h"
#include "core/limits.h"
#include "os/files.h"
#include "results/names.h"
#include "wire/framing.h"

namespace stretto {

Request TrialMaker::complete(Value& config, bool is_clone, Random seeds) const {
  frontend_.complete(config, is_clone, seeds);
  require(encoded_size(config) <= kMaxConfigBytes,
          "A config is larger than {}. Pass large data with tune.with_parameters.",
          bytes_text(kMaxConfigBytes));
  return frontend_.request_for(config).value_or(run_.settings().request);
}

TrialCreated TrialMaker::make(Value config) {
  const Settings& settings = run_.settings();
  TrialCreated trial{static_cast<TrialId>(run_.trials().size()), std::move(config)};
  trial.request = complete(
      trial.config, false,
      random_for(settings.search_seed, SeedUse::computed_parameter, index_of(trial.trial)));
  if (settings.training) {
    trial.directory = location_.run == 1 ? "." : format("run_{}", location_.run);
    return trial;
  }
  const FrontEnd::Names names = frontend_.names_for(trial);
  trial.name = names.name;
  trial.directory = trial_directory(run_, trial, names.directory);
  if (names.name.empty() && names.directory.empty()) return trial;
  // The user's names need not differ from trial to trial, or from run to run.
  if (directories_.empty()) {
    for (const Trial& earlier : run_.trials()) directories_.insert(earlier.directory);
  }
  if (!directories_.insert(trial.directory).second ||
      path_exists(format("{}/{}", location_.folder, trial.directory)))
    append(trial.directory, "_{}", run_.id_of(trial.trial));
  return trial;
}

Explored TrialMaker::make_clone(Cloned clone, std::uint64_t seed) const {
  Request request = complete(clone.config, true, Random(seed));
  return {std::move(clone), std::move(request)};
}

}  // namespace stretto
