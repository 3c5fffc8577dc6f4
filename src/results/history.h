#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "journal/reader.h"
#include "state/run_state.h"

namespace stretto {

// Every trial's visible reports, read back from the journal. They are held encoded, which is small.
class History {
 public:
  // Reads as far as `run` has come, although the journal may have grown since.
  void catch_up(const RunLocation& location, const RunState& run);

  std::vector<Report> reports(TrialId trial) const {
    return decoded(trials_.at(index_of(trial)).reports);
  }
  Report report(TrialId trial, std::uint64_t sequence) const {
    return decoded({trials_.at(index_of(trial)).reports.at(sequence - 1)}).front();
  }
  // Those with a checkpoint, of the reports that the trial has since reported again.
  std::vector<Report> superseded_reports(TrialId trial) const {
    return decoded(trials_.at(index_of(trial)).superseded);
  }
  // Checkpoints that were to be deleted. A driver that was killed may not have got to all.
  const std::vector<CheckpointRemoved>& removed_checkpoints() const { return removed_; }

 private:
  struct Stored {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    // It may have been added after the report was written.
    std::optional<std::uint32_t> checkpoint;
  };
  struct TrialReports {
    std::vector<Stored> reports;
    std::vector<Stored> superseded;
  };

  void add(const Fact& fact, std::string_view payload);
  std::vector<Report> decoded(const std::vector<Stored>& all) const;

  JournalEnd read_to_;
  std::uint64_t entries_ = 0;
  std::string payloads_;
  std::vector<TrialReports> trials_;
  std::vector<CheckpointRemoved> removed_;
};

}  // namespace stretto
