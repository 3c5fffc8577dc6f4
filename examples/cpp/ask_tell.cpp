// Minimises a function in a loop of its own.
#include <stretto/tune.h>

#include <cmath>
#include <iostream>

namespace tune = stretto::tune;

int main() {
  tune::Space space;
  space.uniform("x", -5, 5).choice("shape", {"square", "steep"});
  tune::Study study(space, {.samples = 40, .seed = 0});
  while (const auto trial = study.ask()) {
    const double distance = std::pow(trial->config.real("x") - 2, 2);
    study.tell(*trial, trial->config.text("shape") == "steep" ? 1 + (9 * distance) : distance);
  }
  if (const auto best = study.best())
    std::cout << "x = " << best->trial.config.real("x") << " gives " << best->value << '\n';
}
