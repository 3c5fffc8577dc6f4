#include "journal/layout.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr std::string_view kStagingPrefix = ".staging-";

std::string segment_name(std::uint32_t run, std::uint32_t segment) {
  return format("run{:04}-{:04}.log", run, segment);
}

std::uint32_t number_after(std::string_view name, char marker) {
  name.remove_prefix(name.find(marker) + 1);
  std::uint32_t number = 0;
  std::from_chars(name.begin(), name.end(), number);
  return number;
}

// Run and segment of each file that is named as a segment.
std::vector<std::pair<std::uint32_t, std::uint32_t>> list_segments(const std::string& folder) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> segments;
  for (const std::string& name : list_directory(journal_directory(folder))) {
    const std::uint32_t run = number_after(name, 'n');
    const std::uint32_t segment = number_after(name, '-');
    if (name == segment_name(run, segment)) segments.emplace_back(run, segment);
  }
  return segments;
}

}  // namespace

std::string RunLocation::segment_path(std::uint32_t segment) const {
  return format("{}/{}", journal_directory(folder), segment_name(run, segment));
}

std::uint32_t RunLocation::segment_count() const {
  std::uint32_t count = 0;
  for (const auto& [of_run, segment] : list_segments(folder)) {
    if (of_run == run) count = std::max(count, segment);
  }
  return count;
}

std::string RunLocation::own_path() const {
  return format("{}/run{}", journal_directory(folder), run);
}

std::string RunLocation::path() const { return run < newest_run(folder) ? own_path() : folder; }

RunLocation run_named_by(const std::string& path) {
  const std::size_t start = std::min(path.rfind(journal_directory("")), path.size());
  const RunLocation named{path.substr(0, start), number_after(path.substr(start), 'n')};
  return named.own_path() == path ? named : RunLocation{path};
}

// Hidden, because scripts take every folder in a run for a trial's.
std::string journal_directory(const std::string& folder) { return folder + "/.stretto"; }

std::string objects_directory(const std::string& folder) {
  return journal_directory(folder) + "/objects";
}

std::string lock_file(const std::string& folder) { return journal_directory(folder) + "/lock"; }

std::string store_lease_file(const std::string& folder) {
  return journal_directory(folder) + "/lease";
}

std::optional<Lease::Holder> driver_of(const std::string& folder) {
  const auto holder = Lease::holder(lock_file(folder));
  return holder ? holder : Lease::holder(store_lease_file(folder));
}

std::optional<std::pair<std::uint32_t, std::uint32_t>> segment_named(std::string_view name) {
  const std::pair numbers(number_after(name, 'n'), number_after(name, '-'));
  if (format("/{}", name) != RunLocation{"", numbers.first}.segment_path(numbers.second))
    return std::nullopt;
  return numbers;
}

std::uint32_t newest_run(const std::string& folder) {
  const auto segments = list_segments(folder);
  return segments.empty() ? 0 : std::ranges::max(segments).first;
}

std::string working_name(std::uint32_t rank) {
  return rank == 0 ? "working" : format("working_rank{}", rank);
}

bool is_working_name(std::string_view name) {
  return name ==
         working_name(number_after(name.substr(std::min(name.size(), working_name().size())), 'k'));
}

std::string checkpoint_name(std::uint32_t index) { return format("checkpoint_{:06}", index); }

bool is_checkpoint_name(std::string_view name) {
  constexpr std::string_view kPrefix = "checkpoint_";
  return name.starts_with(kPrefix) && name.size() >= checkpoint_name(0).size() &&
         name.find_first_not_of("0123456789", kPrefix.size()) == std::string_view::npos;
}

std::string staging_name(std::uint32_t attempt_number) {
  return format("{}{}", kStagingPrefix, attempt_number);
}

bool is_staging_name(std::string_view name) { return name.starts_with(kStagingPrefix); }

void merge_ranks(const std::string& first, const std::map<std::uint32_t, std::string>& others) {
  std::vector<std::uint32_t> differing;
  for (const auto& [rank, folder] : others) {
    if (merge_tree(folder, first)) {
      differing.push_back(rank);
    } else {
      remove_tree(folder);
    }
  }
  for (const std::uint32_t rank : differing) {
    std::string own = format("{}/rank_{}", first, rank);
    while (path_exists(own)) own += '_';
    rename_path(others.at(rank), own);
  }
  if (!differing.empty()) sync_path(first);
}

void commit_staging(const std::string& trial_path, std::uint32_t attempt_number,
                    std::span<const std::uint32_t> ranks, std::uint32_t index) {
  refresh_directory(trial_path);
  const std::string target = format("{}/{}", trial_path, checkpoint_name(index));
  // Whatever has the name was never acknowledged, or is the original that the worker copied.
  remove_tree(target);
  const std::string staging = format("{}/{}", trial_path, staging_name(attempt_number));
  if (ranks.empty()) return rename_path(staging, target);
  const std::string first = format("{}/{}", staging, ranks.front());
  std::map<std::uint32_t, std::string> others;
  for (const std::uint32_t rank : ranks.subspan(1)) others[rank] = format("{}/{}", staging, rank);
  merge_ranks(first, others);
  rename_path(first, target);
  remove_tree(staging);
}

}  // namespace stretto
