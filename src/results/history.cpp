#include "results/history.h"

#include "core/error.h"

namespace stretto {

void History::catch_up(const RunLocation& location, const RunState& run) {
  if (entries_ == run.entry_count()) return;
  trials_.resize(run.trials().size());
  const auto take_in = [&](Entry&& entry, std::string_view payload) {
    add(entry.fact, payload);
    return ++entries_ < run.entry_count();
  };
  read_to_ = read_journal(location, take_in, read_to_);
  if (entries_ < run.entry_count()) {
    *this = {};
    fail(ErrorKind::storage,
         "Earlier results are read from {}, which has been moved or deleted. Open the run where it "
         "is now, with ResultGrid.from_path(path).",
         location.folder);
  }
}

void History::add(const Fact& fact, std::string_view payload) {
  if (const auto* reported = std::get_if<Reported>(&fact)) {
    auto& [reports, superseded] = trials_.at(index_of(reported->trial));
    for (std::size_t at = reported->report.sequence - 1; at < reports.size(); ++at) {
      if (reports[at].checkpoint) superseded.push_back(reports[at]);
    }
    reports.resize(reported->report.sequence - 1);
    reports.push_back({payloads_.size(), static_cast<std::uint32_t>(payload.size()),
                       reported->report.checkpoint});
    payloads_ += payload;
  } else if (const auto* added = std::get_if<CheckpointAdded>(&fact)) {
    trials_.at(index_of(added->trial)).reports.back().checkpoint = added->index;
  } else if (const auto* removed = std::get_if<CheckpointRemoved>(&fact)) {
    removed_.push_back(*removed);
  }
}

std::vector<Report> History::decoded(const std::vector<Stored>& all) const {
  std::vector<Report> reports;
  for (const Stored& stored : all) {
    Entry entry = decode_entry(std::string_view(payloads_).substr(stored.offset, stored.size));
    reports.emplace_back(std::move(std::get<Reported>(entry.fact).report)).checkpoint =
        stored.checkpoint;
  }
  return reports;
}

}  // namespace stretto
