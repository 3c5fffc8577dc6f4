#include "fleet/slurm_job.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "os/process.h"
#include "os/variables.h"

namespace stretto {
namespace {

constexpr double kMostMarginSeconds = 60;
constexpr double kMarginShare = 0.1;
constexpr double kMebibyte = 1U << 20U;

// The digits at the start; 0 if there are none.
std::uint64_t leading_number(std::string_view digits) {
  std::uint64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

// Splits at the commas that stand in no bracket.
std::vector<std::string> split_outside_brackets(std::string_view list) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char letter : list) {
    if (letter == '[' || letter == '(') ++depth;
    if (letter == ']' || letter == ')') --depth;
    if (letter == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

// "1-3,07".
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const std::size_t dash = std::min(range.find('-'), range.size());
    const std::uint64_t last = leading_number(dash < range.size() ? range.substr(dash + 1) : range);
    for (std::uint64_t number = leading_number(range); number <= last; ++number)
      numbers.push_back(format("{:0{}}", number, dash));
  }
  return numbers;
}

std::string field(std::string_view words, std::string_view name) {
  const std::size_t start = words.find(format(" {}=", name));
  if (start == std::string_view::npos) return "";
  words.remove_prefix(start + name.size() + 2);
  return std::string(words.substr(0, words.find_first_of(" \n")));
}

// Slurm 22.05 writes "shard:3(IDX:0-1)", and 24.11 "shard:3(2/4,1/4,0/4)".
double count_sharded_gpus(std::string_view gres) {
  const std::size_t open = gres.find('(');
  if (open == std::string_view::npos) return 1;
  const std::string_view inside = gres.substr(open + 1);
  if (inside.starts_with("IDX:"))
    return static_cast<double>(expand_ranges(inside.substr(4)).size());
  return static_cast<double>(std::ranges::count_if(
      split(inside, ','), [](const std::string& used) { return leading_number(used) > 0; }));
}

// "gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:2),nic:1".
double count_gpus(std::string_view gres) {
  double count = 0;
  for (const std::string& part : split_outside_brackets(gres)) {
    const std::string counted = part.substr(0, part.find('('));
    if (counted.starts_with("shard:")) count += count_sharded_gpus(part);
    if (counted.starts_with("gpu:"))
      count += static_cast<double>(leading_number(counted.substr(counted.rfind(':') + 1)));
  }
  return count;
}

// "4(x2),1" gives 4, 4 and 1.
std::vector<std::uint64_t> expand_counts(std::string_view list) {
  std::vector<std::uint64_t> counts;
  for (const std::string& part : split(list, ',')) {
    const std::size_t times = part.find("(x");
    counts.insert(counts.end(),
                  times == std::string::npos ? 1 : leading_number(part.substr(times + 2)),
                  leading_number(part));
  }
  return counts;
}

// Under --hint=nomultithread, scontrol lists each core's idle threads too. The variable does not.
void leave_idle_threads_out(SlurmJob& job) {
  const auto counts = expand_counts(get_env("SLURM_JOB_CPUS_PER_NODE").value_or(""));
  if (slurm_number("SLURM_THREADS_PER_CORE") == 0 || counts.size() != job.nodes.size()) return;
  for (std::size_t at = 0; at < counts.size(); ++at) {
    for (Amount& amount : job.nodes[at].resources.amounts) {
      if (amount.name == kCpu && counts[at] > 0)
        amount.units = std::min(amount.units, static_cast<std::int64_t>(counts[at]) * kWhole);
    }
  }
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string& part : split_outside_brackets(list)) {
    const std::size_t open = part.find('[');
    const std::size_t close = part.find(']', open);
    if (close == std::string::npos) {
      names.push_back(part);
      continue;
    }
    for (const std::string& number : expand_ranges(part.substr(open + 1, close - open - 1))) {
      for (std::string& name :
           expand_hostlist(part.substr(0, open) + number + part.substr(close + 1)))
        names.push_back(std::move(name));
    }
  }
  return names;
}

SlurmJob parse_slurm_job(std::string id, std::string_view listing) {
  SlurmJob job{.id = std::move(id)};
  // The id of an array's last task also stands for the whole array.
  if (const std::size_t start = listing.find(format("\nJobId={} ", job.id));
      start != std::string_view::npos)
    listing.remove_prefix(start + 1);
  listing = listing.substr(0, listing.find("\nJobId="));
  for (const std::string& line : split(listing, '\n')) {
    const std::string cpus = field(line, "CPU_IDs");
    if (cpus.empty()) continue;
    if (field(line, "GRES").find("shard:") != std::string::npos) job.has_shards = true;
    for (std::string& name : expand_hostlist(field(line, "Nodes"))) {
      job.nodes.push_back(
          node_with(std::move(name),
                    {{std::string(kCpu), expand_ranges(cpus).size()},
                     {std::string(kGpu), count_gpus(field(line, "GRES"))},
                     {std::string(kMemory),
                      static_cast<double>(leading_number(field(line, "Mem"))) * kMebibyte}}));
    }
  }
  job.starts_at = static_cast<double>(leading_number(field(listing, "StartTime")));
  const std::uint64_t end = leading_number(field(listing, "EndTime"));
  if (end > 0 && field(listing, "TimeLimit") != "UNLIMITED") job.ends_at = end;
  return job;
}

SlurmJob slurm_step_from_variables(std::string id, std::size_t gpus) {
  const auto counts = [](const char* name) { return expand_counts(get_env(name).value_or("1")); };
  const auto names = expand_hostlist(get_env("SLURM_STEP_NODELIST").value_or(""));
  auto cpus = counts("SLURM_JOB_CPUS_PER_NODE");
  if (cpus.size() != names.size()) cpus.assign(names.size(), slurm_number("SLURM_CPUS_ON_NODE"));
  auto tasks = counts("SLURM_STEP_TASKS_PER_NODE");
  tasks.resize(names.size(), 1);
  SlurmJob job{.id = std::move(id)};
  for (std::size_t at = 0; at < names.size(); ++at) {
    const std::uint64_t own =
        std::max<std::uint64_t>(cpus[at] / std::max<std::uint64_t>(tasks[at], 1), 1);
    job.nodes.push_back(
        node_with(names[at], {{std::string(kCpu), own}, {std::string(kGpu), gpus}}));
  }
  return job;
}

SlurmJob read_slurm_job(const std::string& id) {
  constexpr int kMostTries = 3;
  std::vector<std::string> environment = current_environment();
  set_variable(environment, "SLURM_TIME_FORMAT=%s");
  for (int tries = 1; true; ++tries) {
    const Completed shown = run_program({"scontrol", "--details", "show", "job", id}, environment);
    SlurmJob job = parse_slurm_job(id, shown.output);
    leave_idle_threads_out(job);
    if (!job.nodes.empty()) return job;
    // A busy slurmctld lets a request time out now and then.
    if (tries == kMostTries || shown.output.find("timed out") == std::string::npos) {
      fail(ErrorKind::system, "scontrol shows no nodes for job {}: {}", id,
           shown.output.substr(0, shown.output.find('\n')));
    }
  }
}

std::optional<double> SlurmJob::stop_at() const {
  if (!ends_at) return std::nullopt;
  return *ends_at - std::min(kMostMarginSeconds, (*ends_at - starts_at) * kMarginShare);
}

std::uint64_t slurm_number(const char* variable) {
  return leading_number(get_env(variable).value_or(""));
}

}  // namespace stretto
