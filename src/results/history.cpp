#include "results/history.h"

#include "core/error.h"
#include "journal/reader.h"

namespace stretto {

History::History(const RunLocation& location, const Experiment& experiment)
    : trials_(experiment.trials().size()) {
  std::uint64_t entries = 0;
  read_journal(location, [&](Entry&& entry, std::string_view payload) {
    const Fact fact = std::move(entry).fact;
    if (const auto* reported = std::get_if<Reported>(&fact)) {
      std::vector<Stored>& rows = trials_.at(index_of(reported->trial));
      rows.resize(reported->row.sequence - 1);
      rows.push_back({payloads_.size(), static_cast<std::uint32_t>(payload.size())});
      payloads_ += payload;
    } else if (const auto* added = std::get_if<CheckpointAdded>(&fact)) {
      trials_.at(index_of(added->trial)).back().checkpoint = added->index;
    } else if (const auto* removed = std::get_if<CheckpointRemoved>(&fact)) {
      removed_.push_back(*removed);
    }
    return ++entries < experiment.entry_count();
  });
  if (entries < experiment.entry_count()) {
    fail(ErrorKind::storage,
         "Earlier results are read from {}, which has been moved or deleted. Open the run where it "
         "is now, with ExperimentAnalysis(path).",
         location.folder);
  }
}

std::vector<Row> History::rows(TrialId trial) const {
  std::vector<Row> rows;
  for (const Stored& stored : trials_.at(index_of(trial))) {
    Entry entry = decode_entry(std::string_view(payloads_).substr(stored.offset, stored.size));
    Row& row = rows.emplace_back(std::move(std::get<Reported>(entry.fact).row));
    if (stored.checkpoint) row.checkpoint = stored.checkpoint;
  }
  return rows;
}

}  // namespace stretto
