#include "os/freeze.h"

#include <algorithm>
#include <ranges>

#include "os/process.h"

namespace stretto {

std::vector<Pid> freeze_trees(const std::vector<Pid>& roots, bool may_have_descendants,
                              const std::function<bool(Pid)>& is_elsewhere) {
  const auto is_root = [&](Pid pid) { return std::ranges::find(roots, pid) != roots.end(); };
  for (const Pid root : roots) send_signal_to_group(root, Signal::stop);
  std::vector<Pid> frozen = roots;
  // A process outside those groups may fork between the look and its own stop.
  for (bool may_have_more = may_have_descendants; std::exchange(may_have_more, false);) {
    for (const ProcessInfo& process :
         ProcessTable(is_elsewhere).trees([&](const ProcessInfo& it) { return is_root(it.pid); })) {
      if (process.state == 'Z' || std::ranges::find(frozen, process.pid) != frozen.end()) continue;
      if (!is_root(process.group)) {
        // Whoever has stopped it will also let it go on.
        if (process.state == 'T' || !send_signal(process.pid, Signal::stop)) continue;
        may_have_more = true;
      }
      frozen.push_back(process.pid);
    }
  }
  for (const Pid pid : frozen) set_oom_preference(pid, OomPreference::first);
  return frozen;
}

// Children come first, so that no parent finds one stopped.
void thaw(const std::vector<Pid>& frozen) {
  for (const Pid pid : std::views::reverse(frozen)) send_signal(pid, Signal::resume);
  for (const Pid pid : frozen) set_oom_preference(pid, OomPreference::early);
}

}  // namespace stretto
