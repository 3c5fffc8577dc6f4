#include "results/names.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace stretto {
namespace {

// With the date, and the id that tells equal names apart, this makes 143 bytes: the most that a
// name may have in an encrypted home folder.
constexpr std::size_t kLongestDefault = 110;
constexpr std::size_t kLongestChosen = 230;

std::string tag_text(const Value& value) {
  if (const auto* real = value.as<double>()) {
    const double size = std::abs(*real);
    return size == 0 || (size >= 1e-3 && size < 1e9) ? format("{:.4f}", *real)
                                                     : format("{:.3g}", *real);
  }
  std::string clean;
  for (const char letter : to_text(value)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_') {
      clean += letter;
    } else if (!clean.ends_with('_')) {
      clean += '_';
    }
  }
  clean.erase(0, clean.find_first_not_of('_'));
  clean.erase(clean.find_last_not_of('_') + 1);
  return clean;
}

// The folder may be copied to Windows one day.
std::string portable(std::string name) {
  std::ranges::replace_if(
      name,
      [](char letter) {
        return static_cast<unsigned char>(letter) < ' ' ||
               std::string_view(R"(/()<>:"\|?*)").find(letter) != std::string_view::npos;
      },
      '_');
  return name;
}

}  // namespace

std::string experiment_tag(const RunState& run, TrialId trial, const Value& config) {
  std::string tag = std::to_string(index_of(trial));
  char separator = '_';
  for (const Parameter& parameter : run.parameters()) {
    const Value* value = parameter.in(config);
    if (value == nullptr || parameter.path.empty()) continue;
    append(tag, "{}{}={}", std::exchange(separator, ','), tag_text(parameter.path.back()),
           tag_text(*value));
  }
  return tag;
}

std::string trial_directory(const RunState& run, const TrialCreated& trial,
                            const std::string& chosen) {
  if (!chosen.empty()) {
    require(!chosen.starts_with('.') && chosen.size() <= kLongestChosen,
            "trial_dirname_creator returned '{}'. A name must not start with a dot, or be longer "
            "than {} bytes.",
            cut(chosen, 60), kLongestChosen);
    return portable(chosen);
  }
  const std::string name = trial.name.empty() ? format("{}_{}", cut(run.settings().trainable, 80),
                                                       run.id_of(trial.trial))
                                              : trial.name;
  const std::string described =
      format("{}_{}", name, experiment_tag(run, trial.trial, trial.config));
  return portable(format("{}_{}", cut(described, kLongestDefault), date_text(run.latest_time())));
}

}  // namespace stretto
