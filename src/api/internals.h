// Between the public types and the core's.
#pragma once

#include "core/error.h"
#include "journal/settings.h"
#include "stretto/tune.h"
#include "worker/session.h"

namespace stretto::tune {

struct Space::Tree {
  stretto::Space space = dict_of({}, {});
};

struct Trial::State {
  Session& session;
  const Launch& launch;
  Config config;
};

struct Internals {
  static Settings settings_for(const Space& space, const Search& search,
                               std::int64_t usual_samples);
  static Space& add(Space& space, const std::string& name,
                    const std::function<stretto::Space()>& make);
  static void call(const std::function<void(Trial&)>& trainable, Session& session,
                   const Launch& launch);
};

Config to_config(const Value& value);
Dict to_dict(const Metrics& metrics);

// The core's errors are no part of the API.
decltype(auto) publicly(const auto& action) {
  try {
    return action();
  } catch (const stretto::Error& error) {
    throw Error(spell_settings(error.marked(), Spelling::plain));
  }
}

}  // namespace stretto::tune
