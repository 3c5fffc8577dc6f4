#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "journal/reader.h"
#include "state/experiment.h"

namespace stretto {

// Every trial's visible rows, read back from the journal. They are held encoded, which is small.
class History {
 public:
  // Reads as far as `experiment` has come, although the journal may have grown since.
  void catch_up(const RunLocation& location, const Experiment& experiment);

  std::vector<Row> rows(TrialId trial) const { return decoded(trials_.at(index_of(trial)).rows); }
  Row row(TrialId trial, std::uint64_t sequence) const {
    return decoded({trials_.at(index_of(trial)).rows.at(sequence - 1)}).front();
  }
  // Those with a checkpoint, of the rows that the trial has since reported again.
  std::vector<Row> superseded_rows(TrialId trial) const {
    return decoded(trials_.at(index_of(trial)).superseded);
  }
  // Checkpoints that were to be deleted. A driver that was killed may not have got to all.
  const std::vector<CheckpointRemoved>& removed_checkpoints() const { return removed_; }

 private:
  struct Stored {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    // It may have been added after the row was written.
    std::optional<std::uint32_t> checkpoint;
  };
  struct Rows {
    std::vector<Stored> rows;
    std::vector<Stored> superseded;
  };

  void add(const Fact& fact, std::string_view payload);
  std::vector<Row> decoded(const std::vector<Stored>& all) const;

  JournalEnd read_to_;
  std::uint64_t entries_ = 0;
  std::string payloads_;
  std::vector<Rows> trials_;
  std::vector<CheckpointRemoved> removed_;
};

}  // namespace stretto
