// Running a trial again in the calling process.
#include "control/replay.h"

#include "bindings/bindings.h"
#include "worker/session.h"

namespace stretto {
namespace {

// The callbacks are borrowed, so the caller keeps them alive.
void make_replay(Replay* place, const RunView& view, std::string trial, bool last_start,
                 std::optional<std::int64_t> until, std::string output, nb::handle say,
                 nb::handle fetch) {
  const auto calling = [](nb::handle function) {
    return [function](const std::string& text) {
      const Gil gil;
      function(to_str(text));
    };
  };
  new (place) Replay(
      view, {std::move(trial), last_start, until, std::move(output), calling(say), calling(fetch)});
}

}  // namespace

void bind_replay(nb::module_& module) {
  module.attr("REPLAY_VARIABLE") = kReplayVariable;
  nb::class_<Replay>(module, "Replay")
      .def("__init__", make_replay, nb::arg("view"), nb::arg("trial"), nb::arg("last_start"),
           nb::arg("until").none(), nb::arg("output"), nb::arg("say"), nb::arg("fetch"),
           nb::keep_alive<1, 7>(), nb::keep_alive<1, 8>())
      .def(
          "start",
          [](Replay& replay) { return std::make_unique<Session>(replay.start()).release(); },
          nb::rv_policy::take_ownership, nb::keep_alive<0, 1>())
      .def("finish", &Replay::finish, WithoutGil())
      .def("summary", [](const Replay& replay) { return to_str(replay.summary()); })
      .def("matches", &Replay::matches)
      .def("differences",
           [](const Replay& replay) {
             std::vector<std::pair<std::string, std::uint64_t>> found;
             for (const auto& difference : replay.comparison().differences())
               found.emplace_back(difference.metric, difference.sequence);
             return found;
           })
      .def("reports", [](const Replay& replay, nb::handle decode) {
        std::vector<AnyObject> metrics;
        for (const Report& report : replay.reports())
          metrics.emplace_back(to_python(report.metrics, decode));
        return metrics;
      });
}

}  // namespace stretto
