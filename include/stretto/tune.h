// Stretto's C++ API. Link with the CMake target stretto::stretto; docs/cpp.md has examples.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

namespace stretto::tune {

// All that this API throws. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Scalar = std::variant<bool, std::int64_t, double, std::string>;
using Metrics = std::map<std::string, double>;

// The accessors throw if the parameter is absent or has another type. An integer is also a real.
struct Config {
  // Nested names are joined with "/".
  std::map<std::string, Scalar> values;

  double real(const std::string& name) const;
  std::int64_t integer(const std::string& name) const;
  bool flag(const std::string& name) const;
  const std::string& text(const std::string& name) const;
};

// Each method adds a parameter, and returns the space.
class Space {
 public:
  Space& uniform(const std::string& name, double lower, double upper);
  Space& loguniform(const std::string& name, double lower, double upper);
  // `upper` is excluded.
  Space& randint(const std::string& name, std::int64_t lower, std::int64_t upper);
  Space& choice(const std::string& name, const std::vector<Scalar>& options);
  // Each value is tried, with each sample.
  Space& grid(const std::string& name, const std::vector<Scalar>& values);
  Space& constant(const std::string& name, const Scalar& value);
  // Any domain that `stretto run --param` takes, such as "quniform(0, 1, 0.1)".
  Space& add(const std::string& name, const std::string& domain);

 private:
  friend struct Internals;
  struct Tree;
  // Replaced, and never changed, so that copies can share it.
  std::shared_ptr<const Tree> tree_;
};

// NOLINTBEGIN(readability-redundant-member-init): with these, any field may be left out of {...}.
struct Search {
  std::string metric = "value";
  // "min" or "max".
  std::string mode = "min";
  // Trials, times any grid. A study has no end without it, and a sweep has one sample.
  std::optional<std::int64_t> samples{};
  // These are written as for `stretto run`, such as "tpe" and "asha(max_t=30)".
  std::string searcher = "auto";
  std::string scheduler = "fifo";
  std::optional<std::uint64_t> seed{};
};

struct Run {
  // Results go to <storage>/<name>: by default ~/ray_results, and a name with the date.
  std::string name{};
  std::string storage{};
  // If that folder holds a run, carry it on.
  bool resume = false;
  double cpus_per_trial = 1;
  // It replaces the number of CPUs that is found on the machine.
  std::optional<double> total_cpus{};
  std::optional<std::int64_t> max_concurrent{};
  std::optional<double> time_budget_s{};
  std::int64_t retries = 0;
  bool quiet = false;
  // Any other of the reference's settings that a run stores, such as {"num_to_keep", 2}.
  std::map<std::string, Scalar> settings{};
};
// NOLINTEND(readability-redundant-member-init)

// ---- Ask and tell: you run the trials ----

struct Suggestion {
  // Trials are numbered from 0.
  std::uint32_t number = 0;
  Config config;
};

// Any thread may call it, and any number of suggestions may be open. It stores nothing.
class Study {
 public:
  explicit Study(const Space& space, const Search& search = {});

  // Returns nothing once the grid or the samples are used up.
  std::optional<Suggestion> ask();
  // An intermediate value. False if the scheduler wants the trial stopped.
  bool report(const Suggestion& trial, double value);
  // Without a value, the last one that was reported counts.
  void tell(const Suggestion& trial, std::optional<double> value = std::nullopt);
  void fail(const Suggestion& trial);

  struct Best {
    Suggestion trial;
    double value = 0;
  };
  std::optional<Best> best() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// ---- A sweep over a callable ----

class Trial {
 public:
  const Config& config() const;
  const std::string& id() const;
  std::uint64_t seed() const;
  // Returns once the result, and a copy of the checkpoint folder if one is given, are safe. If it
  // returns false, the trial is to stop: return from the callable.
  bool report(const Metrics& metrics, const std::string& checkpoint = "");
  // The folder of the newest checkpoint; empty on a fresh start.
  std::string checkpoint();

 private:
  friend struct Internals;
  struct State;
  explicit Trial(State& state) : state_(&state) {}
  State* state_;
};

struct Result {
  std::string id;
  Config config;
  // Those of its last report.
  Metrics metrics;
  std::uint64_t iterations = 0;
  std::string path;
  // These two are empty if it has none.
  std::string checkpoint;
  std::string error;
};

struct Results {
  // The `stretto` command, the dashboard and Python read this folder.
  std::string path;
  std::vector<Result> trials;
  std::optional<Result> best;
};

// Calls `trainable` for each trial, on as many threads at once as there are CPUs for. An exception
// fails that trial alone.
Results sweep(const Space& space, const std::function<void(Trial&)>& trainable,
              const Search& search, const Run& run = {});

// ---- In a program that `stretto run` starts ----

// Empty if the program was started in another way.
Config parameters();
// Prints the metrics as one line. `checkpoint` names a file or folder that the program has just
// finished in $STRETTO_CHECKPOINT_DIR.
void report(const Metrics& metrics, const std::string& checkpoint = "");

}  // namespace stretto::tune

#pragma GCC visibility pop
