// The fork server and a worker's session.
#include <cerrno>

#include "bindings/bindings.h"
#include "diagnose/classify.h"
#include "wire/fork_link.h"
#include "worker/fork_server.h"
#include "worker/native_libraries.h"
#include "worker/session.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// As os.fork() does it.
int fork_python() {
  PyOS_BeforeFork();
  const pid_t pid = fork();
  const int error = errno;
  pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  errno = error;
  return pid;
}

Failure exception_failure(std::string type, const nb::bytes& message, std::string place,
                          const nb::bytes& traceback, const nb::bytes& payload, bool out_of_space) {
  Failure failure{.type = std::move(type),
                  .message = from_bytes(message),
                  .place = std::move(place),
                  .traceback = from_bytes(traceback),
                  .payload = from_bytes(payload)};
  failure.kind =
      out_of_space ? FailureKind::storage : classify_error(failure.type, failure.message);
  return failure;
}

}  // namespace

void bind_worker(nb::module_& module) {
  module.attr("OBJECTS_FD") = kObjectsFd;
  module.attr("UNSAFE_TO_FORK") = kUnsafeToFork;
  module.def("die_with_parent", die_with_parent);
  module.def("fork_hazard", fork_hazard);
  module.def("resize_thread_pools", resize_thread_pools);
  module.def("exit_worker", exit_worker);
  module.def("exception_failure", exception_failure);

  nb::class_<Launch>(module, "Launch")
      .def_ro("trial_id", &Launch::trial_id)
      .def_ro("trial_name", &Launch::trial_name)
      .def_ro("trial_path", &Launch::trial_path)
      .def_ro("request", &Launch::request)
      .def_ro("gpu_names", &Launch::gpu_names)
      .def_ro("seed", &Launch::seed)
      .def_ro("threads", &Launch::threads)
      .def("config", [](const Launch& launch, nb::handle decode) -> AnyObject {
        return to_python(launch.config, decode);
      });

  nb::class_<Session>(module, "Session")
      .def_static(
          "serve_forks",
          [](const std::string& scratch) {
            return std::make_unique<Session>(serve_forks(fork_python, scratch)).release();
          },
          nb::rv_policy::take_ownership)
      .def("await_launch", &Session::await_launch, WithoutGil())
      .def("enter_scratch", &Session::enter_scratch)
      .def(
          "begin",
          [](Session& session, bool cleans_up, bool saves_on_request, bool saves_on_stop) {
            session.begin({cleans_up, saves_on_request, saves_on_stop});
          },
          "cleans_up"_a = false, "saves_on_request"_a = false, "saves_on_stop"_a = false)
      .def("newest_checkpoint", &Session::newest_checkpoint, WithoutGil())
      .def("sequence", &Session::sequence, WithoutGil())
      .def("stopped", &Session::stopped, WithoutGil())
      .def("open_staging", &Session::open_staging, WithoutGil())
      .def("report",
           [](Session& session, const AnyDict& metrics, nb::handle encode,
              const std::string& checkpoint) {
             Value converted = to_value(metrics, encode);
             const nb::gil_scoped_release unlocked;
             return session.report(std::move(converted), checkpoint);
           })
      .def("leave", &Session::leave, nb::sig("def leave(self) -> typing.NoReturn"))
      .def("checkpoint_wanted", &Session::checkpoint_wanted, WithoutGil())
      .def("save_final_checkpoint", &Session::save_final_checkpoint, WithoutGil())
      .def("finish", &Session::finish, "failure"_a.none(), "may_reuse"_a, WithoutGil());

  nb::enum_<Verdict>(module, "Verdict")
      .value("PROCEED", Verdict::proceed)
      .value("STOP", Verdict::stop)
      .value("PAUSE", Verdict::pause);
}

}  // namespace stretto
