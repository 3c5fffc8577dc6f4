#include "results/history.h"

#include "core/error.h"

namespace stretto {

void History::catch_up(const RunLocation& location, const Experiment& experiment) {
  if (entries_ == experiment.entry_count()) return;
  trials_.resize(experiment.trials().size());
  const auto take_in = [&](Entry&& entry, std::string_view payload) {
    add(entry.fact, payload);
    return ++entries_ < experiment.entry_count();
  };
  read_to_ = read_journal(location, take_in, read_to_);
  if (entries_ < experiment.entry_count()) {
    *this = {};
    fail(ErrorKind::storage,
         "Earlier results are read from {}, which has been moved or deleted. Open the run where it "
         "is now, with ExperimentAnalysis(path).",
         location.folder);
  }
}

void History::add(const Fact& fact, std::string_view payload) {
  if (const auto* reported = std::get_if<Reported>(&fact)) {
    auto& [rows, superseded] = trials_.at(index_of(reported->trial));
    for (std::size_t at = reported->row.sequence - 1; at < rows.size(); ++at) {
      if (rows[at].checkpoint) superseded.push_back(rows[at]);
    }
    rows.resize(reported->row.sequence - 1);
    rows.push_back(
        {payloads_.size(), static_cast<std::uint32_t>(payload.size()), reported->row.checkpoint});
    payloads_ += payload;
  } else if (const auto* added = std::get_if<CheckpointAdded>(&fact)) {
    trials_.at(index_of(added->trial)).rows.back().checkpoint = added->index;
  } else if (const auto* removed = std::get_if<CheckpointRemoved>(&fact)) {
    removed_.push_back(*removed);
  }
}

std::vector<Row> History::decoded(const std::vector<Stored>& all) const {
  std::vector<Row> rows;
  for (const Stored& stored : all) {
    Entry entry = decode_entry(std::string_view(payloads_).substr(stored.offset, stored.size));
    rows.emplace_back(std::move(std::get<Reported>(entry.fact).row)).checkpoint = stored.checkpoint;
  }
  return rows;
}

}  // namespace stretto
