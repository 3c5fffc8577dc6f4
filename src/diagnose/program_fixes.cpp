#include "diagnose/program_fixes.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace stretto {
namespace {

struct Fix {
  std::string_view code;
  std::string_view advice;
};

constexpr std::string_view kUseProgramCheckpoints =
    "Save into $STRETTO_CHECKPOINT_DIR/NAME, add checkpoint=NAME to each line of metrics, and "
    "start from $STRETTO_RESUME_DIR when that is not empty.";

constexpr std::array<Fix, 10> kFixes = {{
    {"slow-set-up",
     "Do that work once, before the sweep, and have the program load its result. In Python, a "
     "function marked @stretto.cache runs once for all trials."},
    {"metric-missing",
     "Have the program print lines such as loss=0.3, name that metric in --metric, or describe its "
     "lines with --pattern."},
    {"stop-key-missing", "Name a printed metric in --stop, or training_iteration."},
    {"same-failure",
     "Fix the error and run again, or go on with this run: stretto resume --retry-failed FOLDER."},
    {"checkpoint-not-loaded", kUseProgramCheckpoints},
    {"cannot-pause", kUseProgramCheckpoints},
    {"cannot-clone", kUseProgramCheckpoints},
    {"cannot-resize", kUseProgramCheckpoints},
    {"too-many-threads", "Ask for what it uses with --cpus, or lower its thread count."},
    {"scheduler-cannot-act",
     "Print the metric after each step, and not only at the end; or lower the scheduler's "
     "grace_period or min_iter. Lightning's Rich bar shows each epoch with --env TERM=xterm."},
}};

// A process is listed as "Process 7 (python train.py --token abc), sleeping:".
std::string without_arguments(std::string_view details) {
  std::vector<std::string> lines = split(details, '\n');
  for (std::string& line : lines) {
    const std::size_t open = line.find('(');
    const std::size_t close = line.rfind("), ");
    if (!line.starts_with("Process ") || open == std::string::npos || close == std::string::npos)
      continue;
    const std::string_view role = std::string_view(line).substr(open + 1);
    if (role.starts_with("the trial") || role.starts_with("rank ") ||
        role.starts_with("forked by "))
      continue;
    if (const std::size_t space = line.find(' ', open); space < close)
      line.erase(space, close - space);
  }
  return join(lines, "\n");
}

}  // namespace

Finding worded_for(const Settings& settings, Finding finding) {
  for (std::string* part : {&finding.evidence, &finding.fix})
    *part = spell_settings(*part, settings.spelling());
  if (settings.program() == nullptr) return finding;
  const auto* own = std::ranges::find(kFixes, finding.code, &Fix::code);
  if (own != kFixes.end()) finding.fix = own->advice;
  // Arguments may hold secrets, and a finding is stored.
  finding.details = without_arguments(finding.details);
  return finding;
}

}  // namespace stretto
