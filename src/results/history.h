#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "journal/layout.h"
#include "state/experiment.h"

namespace stretto {

// Every trial's visible rows, read back from the journal. They are held encoded, which is small.
class History {
 public:
  // Reads as far as `experiment` has come, although the journal may have grown since.
  History(const RunLocation& location, const Experiment& experiment);

  std::vector<Row> rows(TrialId trial) const;
  // Checkpoints that were to be deleted. A driver that was killed may not have got to all.
  const std::vector<CheckpointRemoved>& removed_checkpoints() const { return removed_; }

 private:
  struct Stored {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    // A checkpoint added after the row was written.
    std::optional<std::uint32_t> checkpoint;
  };

  std::string payloads_;
  std::vector<std::vector<Stored>> trials_;
  std::vector<CheckpointRemoved> removed_;
};

}  // namespace stretto
