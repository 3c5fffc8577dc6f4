// Tunes the step size of gradient descent. Run it again with a larger number to extend the sweep.
#include <stretto/tune.h>

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

namespace tune = stretto::tune;

namespace {

void descend(tune::Trial& trial) {
  int step = 0;
  double x = 10;
  if (const std::string saved = trial.checkpoint(); !saved.empty())
    std::ifstream(saved + "/state") >> step >> x;
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / trial.id();
  std::filesystem::create_directory(folder);
  for (bool going = true; going && step < 27;) {
    x -= trial.config().real("rate") * 2 * x;
    if (x * x > 100) throw std::runtime_error("diverged");
    std::ofstream(folder / "state") << ++step << ' ' << std::setprecision(17) << x;
    going = trial.report({{"loss", x * x}}, folder);
  }
  std::filesystem::remove_all(folder);
}

}  // namespace

int main(int count, char** words) try {
  const tune::Results results =
      tune::sweep(tune::Space().loguniform("rate", 1e-3, 4), descend,
                  {.metric = "loss",
                   .samples = count > 1 ? std::stoi(words[1]) : 20,
                   .scheduler = "asha(max_t=27, promote=true)",
                   .seed = 0},
                  {.name = "descent", .resume = true, .settings = {{"num_to_keep", 1}}});
  if (results.best) std::cout << "The best rate is " << results.best->config.real("rate") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
