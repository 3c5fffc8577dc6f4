// How long a journal of 100,000 trials and 1,000,000 reports takes to open.
#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "core/text.h"
#include "journal/writer.h"
#include "os/clock.h"
#include "os/files.h"
#include "results/run_view.h"
#include "sweep.h"

namespace stretto {
namespace {

void write_journal(const RunLocation& location) {
  make_directories(journal_directory(location.folder));
  JournalWriter journal(location, {});
  sim::Simulation run = gpu_sweep(100'000, 64, 10);
  run.observe = [&](const Entry& entry) {
    journal.append(entry);
    if (std::holds_alternative<StatusChanged>(entry.fact)) journal.flush();
  };
  sim::simulate(run);
  journal.finish();
}

void measure(const RunLocation& location) {
  std::vector<double> seconds;
  std::uint64_t trials = 0;
  std::uint64_t reports = 0;
  while (seconds.size() < 5) {
    const double start = steady_now();
    const RunView view = RunView::open(location);
    seconds.push_back(steady_now() - start);
    trials = view.state().trials().size();
    reports = 0;
    for (const Trial& trial : view.state().trials()) reports += trial.sequence();
  }
  std::ranges::sort(seconds);
  const auto bytes = static_cast<double>(file_size(location.segment_path(1)).value_or(0));
  std::puts(format("{} trials, {} reports, {}: opens in {:.2f} s (median of {}, {:.2f} to {:.2f})",
                   trials, reports, bytes_text(bytes), seconds[seconds.size() / 2], seconds.size(),
                   seconds.front(), seconds.back())
                .c_str());
}

}  // namespace
}  // namespace stretto

int main() {
  using namespace stretto;
  const RunLocation location{
      make_private_directory(std::filesystem::temp_directory_path() / "journal-"), 1};
  write_journal(location);
  measure(location);
  remove_tree(location.folder);
}
