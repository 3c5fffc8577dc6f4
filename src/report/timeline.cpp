#include "report/timeline.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/overloaded.h"
#include "core/text.h"

namespace stretto {
namespace {

// A node may declare any number of CPUs.
constexpr std::uint64_t kMostIdleSlots = 256;
// These bound a page that keeps only some trials.
constexpr std::size_t kMostSpans = 30'000;
constexpr std::size_t kMostJoinedSpans = 20'000;

bool uses_gpus(const RunState& whole) {
  return std::ranges::any_of(whole.trials(), [](const Trial& trial) {
    const Resources& each = trial.allocation ? trial.allocation->each : trial.granted().each;
    return each.units(kGpu) > 0;
  });
}

}  // namespace

Timeline::Timeline(const RunState& whole, const RunState& so_far)
    : so_far_(so_far), uses_gpus_(uses_gpus(whole)) {}

bool Timeline::suits(const RunState& whole) const { return uses_gpus_ == uses_gpus(whole); }

void Timeline::observe(const Entry& entry) {
  const double now = so_far_.elapsed(entry.time);
  const auto reopen = [&](TrialId trial, bool resized) {
    close(trial, now);
    open(so_far_.trial(trial), now, resized);
  };
  std::visit(Overloaded{
                 [&](const NodeJoined& joined) { add_node(joined.spec); },
                 [&](const AttemptPlaced& placed) { reopen(placed.trial, false); },
                 [&](const Allocated& change) {
                   // A trial that is resized has not run with the size that it was placed with.
                   if (change.cause == Allocated::Cause::resize) {
                     for (Span& span : open_[change.trial]) span.start = now;
                   }
                   reopen(change.trial, change.former.has_value());
                 },
                 [&](const StatusChanged& change) { close(change.trial, now); },
                 [](const auto&) {},
             },
             entry.fact);
}

// Lanes that nothing ever uses are what the page is to show.
void Timeline::add_node(const NodeSpec& node) {
  for (const std::string& gpu : uses_gpus_ ? node.gpu_names : std::vector<std::string>()) {
    if (!devices_.contains({node.hostname, gpu})) add_lane({node.hostname, gpu});
  }
  const Request& request = so_far_.settings().request;
  if (uses_gpus_ || request.empty()) return;
  Cluster alone;
  alone.add_node(node);
  const std::uint64_t slots = std::min(alone.capacity_for({request.each}), kMostIdleSlots);
  while (devices_[{node.hostname, ""}].count < slots) add_lane({node.hostname, ""});
}

std::size_t Timeline::add_lane(const Device& device) {
  Lanes& own = devices_[device];
  own.free.insert(lanes_.size());
  lanes_.push_back({device, own.count++});
  return lanes_.size() - 1;
}

void Timeline::open(const Trial& trial, double now, bool resized) {
  const auto take = [&](const Device& device) {
    std::set<std::size_t>& free = devices_[device].free;
    if (free.empty()) add_lane(device);
    open_[trial.id].push_back({free.extract(free.begin()).value(), now, now, trial.id, resized});
  };
  const std::string_view lead = trial.request.lead();
  const std::int64_t slots =
      std::max<std::int64_t>(trial.allocation->each.units(lead) /
                                 std::max<std::int64_t>(trial.request.each.units(lead), 1),
                             1);
  for (const RankPlacement& place : trial.allocation->placement) {
    const NodeSpec& node = so_far_.cluster().spec(place.node);
    for (const std::uint32_t gpu : place.gpus) take({node.hostname, node.gpu_names.at(gpu)});
    for (std::int64_t slot = 0;
         place.gpus.empty() && slot < std::min<std::int64_t>(slots, kMostIdleSlots); ++slot)
      take({node.hostname, ""});
  }
}

void Timeline::close(TrialId trial, double now) {
  auto spans = open_.extract(trial);
  if (!spans) return;
  for (Span& span : spans.mapped()) {
    devices_[lanes_[span.lane].device].free.insert(span.lane);
    span.end = now;
    if (span.end > span.start) closed_.push_back(span);
  }
}

std::vector<Timeline::Span> Timeline::joined(std::vector<Span> spans, double end) {
  std::ranges::sort(spans, {}, [](const Span& span) { return std::pair(span.lane, span.start); });
  // The first gap is narrower than a pixel.
  for (int parts = 4096; parts > 0; parts /= 2) {
    std::vector<Span> fewer;
    for (const Span& span : spans) {
      if (!fewer.empty() && fewer.back().lane == span.lane &&
          span.start - fewer.back().end <= end / parts) {
        fewer.back().end = span.end;
      } else {
        fewer.push_back(span);
      }
    }
    spans = std::move(fewer);
    if (spans.size() <= kMostJoinedSpans) break;
  }
  return spans;
}

Dict Timeline::finish(double end, const KeptTrials& kept) {
  while (!open_.empty()) close(open_.begin()->first, end);
  std::vector<std::size_t> order(lanes_.size());
  std::iota(order.begin(), order.end(), 0);
  // Shorter first, so that node2 comes before node10.
  std::ranges::stable_sort(order, {}, [&](std::size_t lane) {
    const auto& [host, gpu] = lanes_[lane].device;
    return std::tuple(host.size(), host, gpu.size(), gpu);
  });
  const bool one_host =
      lanes_.empty() || lanes_[order.front()].device.first == lanes_[order.back()].device.first;
  std::vector<std::int64_t> row_of(lanes_.size());
  List names;
  for (const std::size_t lane : order) {
    const auto& [device, number] = lanes_[lane];
    std::string name = device.second.empty() ? format("slot {}", number) : "GPU " + device.second;
    if (!device.second.empty() && devices_[device].count > 1) append(name, ", part {}", number);
    row_of[lane] = std::ssize(names);
    names.emplace_back(one_host ? name : format("{} {}", device.first, name));
  }
  List spans;
  const auto rounded = [](double seconds) { return std::round(seconds * 1e4) / 1e4; };
  std::vector<Span> left_out;
  double busy = 0;
  for (const Span& span : closed_) {
    busy += span.end - span.start;
    if (kept.empty() || (is_among(kept, span.trial) && spans.size() < kMostSpans)) {
      spans.emplace_back(List{row_of[span.lane], rounded(span.start), rounded(span.end),
                              std::int64_t{index_of(span.trial)}, span.resized});
    } else {
      left_out.push_back(span);
    }
  }
  List others;
  for (const Span& span : joined(std::move(left_out), end))
    others.emplace_back(List{row_of[span.lane], rounded(span.start), rounded(span.end)});
  return {{"lanes", std::move(names)},
          {"spans", std::move(spans)},
          {"others", std::move(others)},
          {"busy", busy}};
}

}  // namespace stretto
