// A trial that loads its checkpoint, and then counts its epochs from the start all the same.
#include <vector>

#include "core/text.h"
#include "diagnose/check.h"

namespace stretto {
namespace {

class EpochCheck final : public Check {
 public:
  using Check::Check;

  void on_row(const Trial& trial, const Row& row, Diagnoses& out) override {
    const bool is_first = row.steps_since_restore == 1 && row.sequence > 1;
    // A clone rightly goes on from another trial's epoch.
    if ((!is_first && !row.checkpoint) || trial.source) return;
    const auto epoch = row.number("epoch");
    if (!epoch) return;
    saved_.resize(experiment().trials().size());
    Saved& saved = saved_[index_of(trial.id)];
    if (is_first && saved.sequence + 1 == row.sequence && *epoch < saved.epoch) {
      out.push_back({{.code = "epochs-repeat",
                      .evidence = text("{} resumed from its checkpoint of epoch {:g}, and then "
                                       "reported epoch {:g}. It trains for longer than it should.",
                                       experiment().id_of(trial.id), saved.epoch, *epoch),
                      .fix = "Save the epoch in the checkpoint, and start the loop after it.",
                      .trials = {trial.id}}});
    }
    if (row.checkpoint) saved = {row.sequence, *epoch};
  }

 private:
  struct Saved {
    std::uint64_t sequence = 0;
    double epoch = 0;
  };

  // By trial: its newest report that had a checkpoint.
  std::vector<Saved> saved_;
};

}  // namespace

std::unique_ptr<Check> make_epoch_check(const Experiment& experiment) {
  return std::make_unique<EpochCheck>(experiment);
}

}  // namespace stretto
