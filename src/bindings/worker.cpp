// The fork server and a worker's session.
#include <nanobind/stl/shared_ptr.h>

#include <cerrno>
#include <cstdio>

#include "bindings/bindings.h"
#include "core/codec.h"
#include "diagnose/classify.h"
#include "fleet/lent_platform.h"
#include "os/children.h"
#include "os/open_files.h"
#include "os/process.h"
#include "wire/fork_link.h"
#include "worker/cache_call.h"
#include "worker/fork_server.h"
#include "worker/native_libraries.h"
#include "worker/rank_environment.h"
#include "worker/session.h"
#include "worker/writing_watch.h"

namespace stretto {
namespace {

using nb::literals::operator""_a;

// Forks, and tells the interpreter before and after, as os.fork() does.
int fork_python() {
  PyOS_BeforeFork();
  const Pid pid = fork_process();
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

// Returns a worker's Session, or a NestedStart.
AnyObject serve_python_forks(const std::string& scratch, nb::handle preload,
                             nb::handle prepare_run) {
  ForkHooks hooks{.fork = fork_python};
  if (!preload.is_none()) hooks.preload = [&] { preload(); };
  if (!prepare_run.is_none())
    hooks.prepare_run = [&](NestedStart start) { prepare_run(std::move(start)); };
  Forked forked = serve_forks(hooks, scratch);
  if (auto* nested = std::get_if<NestedStart>(&forked)) return nb::cast(std::move(*nested));
  return nb::cast(std::make_unique<Session>(std::get<Fd>(std::move(forked))).release(),
                  nb::rv_policy::take_ownership);
}

// In Python, this loop would cost more than an empty trial does.
nb::list with_finalizers(const nb::list& objects) {
  nb::list found;
  for (const nb::handle object : objects) {
    if (Py_TYPE(object.ptr())->tp_finalize != nullptr) found.append(object);
  }
  return found;
}

void bind_ending(nb::module_& module) {
  module.def("with_finalizers", with_finalizers);
  module.def("finalize", [](nb::handle object) { PyObject_CallFinalizer(object.ptr()); });
  module.def("flush_c_streams", [] { return std::fflush(nullptr) == 0; }, WithoutGil());
  module.def("files_being_written", files_being_written);
  module.def("has_descendants", has_children);
  module.def("exit_as_python_does", [] { Py_Exit(0); });
  nb::class_<WritingWatch>(module, "WritingWatch")
      .def(nb::init<Pid>())
      .def("wrote_much", &WritingWatch::wrote_much);
  module.attr("PATIENCE_SECONDS") = WritingWatch::kPatienceSeconds;
}

void bind_cache(nb::module_& module) {
  nb::class_<CacheAnswer>(module, "CacheAnswer")
      .def_prop_ro("contents", [](const CacheAnswer& answer) { return to_bytes(answer.contents); })
      .def_ro("path", &CacheAnswer::path)
      .def_ro("file_to_fill", &CacheAnswer::file_to_fill);
  nb::class_<CacheCall>(module, "CacheCall")
      .def(nb::init<std::string>(), WithoutGil())
      .def(
          "ask",
          [](CacheCall& call, std::string key, std::string function) {
            return call.exchange(CacheAsk{std::move(key), std::move(function), own_pid()});
          },
          WithoutGil())
      .def("offer",
           [](CacheCall& call, std::uint64_t size, const nb::bytes& contents, bool written) {
             const CacheOffer offer{size, from_bytes(contents), written};
             const nb::gil_scoped_release unlocked;
             return call.exchange(offer);
           })
      .def("close", &CacheCall::close);
}

void bind_ranks(nb::module_& module) {
  nb::class_<Rank>(module, "Rank")
      .def_ro("index", &Rank::index)
      .def_ro("world_size", &Rank::world_size)
      .def_ro("local_index", &Rank::local_index)
      .def_ro("local_size", &Rank::local_size)
      .def_ro("node_count", &Rank::node_count)
      .def_ro("added", &Rank::added)
      .def_ro("shares_gpus", &Rank::shares_gpus)
      .def_ro("master_address", &Rank::master_address);
  nb::class_<RankTime>(module, "RankTime")
      .def_rw("seconds", &RankTime::seconds)
      .def_rw("waited_for_data", &RankTime::waited_for_data)
      .def_rw("rows", &RankTime::rows);
  nb::class_<RankStats>(module, "RankStats")
      .def(nb::init())
      .def_rw("rank", &RankStats::rank)
      .def_rw("time", &RankStats::time)
      .def_rw("collectives", &RankStats::collectives)
      .def_rw("optimizer_steps", &RankStats::optimizer_steps)
      .def_rw("exchanged_between_steps", &RankStats::exchanged_between_steps)
      .def_rw("read_a_shard", &RankStats::read_a_shard)
      .def_rw("fingerprints", &RankStats::fingerprints, nb::rv_policy::copy)
      .def_rw("source", &RankStats::source)
      .def_rw("source_is_loader", &RankStats::source_is_loader);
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

  module.attr("NESTED_SERVER") = kNestedServer;
  module.def("serve_forks", serve_python_forks, "scratch"_a, "preload"_a = nb::none(),
             "prepare_run"_a = nb::none(),
             nb::sig("def serve_forks(scratch: str, preload: object = None, prepare_run: object = "
                     "None) -> Session | NestedStart"));
  module.def("imports_path", imports_path);
  module.def("raise_descriptor_limit", raise_descriptor_limit);
  module.attr("PARENT_SOCKET_FD") = kParentSocketFd;
  nb::class_<NestedStart>(module, "NestedStart")
      .def_ro("arguments", &NestedStart::arguments)
      .def_prop_ro("directory",
                   [](const NestedStart& start) { return as_os_text(start.directory); })
      .def_prop_ro("environment", [](const NestedStart& start) {
        std::vector<nb::str> variables;
        std::ranges::transform(start.environment, std::back_inserter(variables), as_os_text);
        return variables;
      });
  bind_ending(module);
  bind_cache(module);
  bind_ranks(module);

  nb::class_<Launch>(module, "Launch")
      .def_ro("trial_id", &Launch::trial_id)
      .def_ro("trial_name", &Launch::trial_name)
      .def_ro("trial_path", &Launch::trial_path)
      .def_ro("request", &Launch::request)
      .def_ro("gpu_names", &Launch::gpu_names)
      .def_ro("seed", &Launch::seed)
      .def_ro("trial_seed", &Launch::trial_seed)
      .def_ro("rank", &Launch::rank)
      .def_ro("scratch", &Launch::scratch)
      .def_ro("has_stand_in", &Launch::has_stand_in)
      .def("environment",
           [](const Launch& launch, bool sees_gangs_gpus) {
             std::vector<std::pair<nb::str, nb::str>> variables;
             for (const auto& [name, value] : environment_for(launch, sees_gangs_gpus))
               variables.emplace_back(as_os_text(name), as_os_text(value));
             return variables;
           })
      // A `spawn` child of the trial reads the launch from a file.
      .def("encode",
           [](const Launch& launch) {
             std::string bytes;
             Encoder(bytes).put(launch);
             return to_bytes(bytes);
           })
      .def_static("decode",
                  [](const nb::bytes& bytes) { return decode<Launch>(from_bytes(bytes)); })
      .def("own_devices", own_devices)
      .def_prop_ro("checkpoint", [](const Launch& launch) { return launch.resume.checkpoint_path; })
      .def_prop_ro("sequence", [](const Launch& launch) { return launch.resume.sequence; })
      .def_ro("threads", &Launch::threads)
      .def("config", [](const Launch& launch, nb::handle decode) -> AnyObject {
        return to_python(launch.config, decode);
      });

  nb::class_<Session>(module, "Session")
      .def("await_launch", &Session::await_launch, WithoutGil())
      .def("enter_temporary_folder", &Session::enter_temporary_folder)
      .def("enter_working_folder", &Session::enter_working_folder)
      .def("note_checkpoint_read", &Session::note_checkpoint_read, WithoutGil())
      .def(
          "begin",
          [](Session& session, bool cleans_up, bool saves_on_request, bool saves_on_stop,
             bool is_reused) {
            session.begin({cleans_up, saves_on_request, saves_on_stop, false, is_reused});
          },
          "cleans_up"_a = false, "saves_on_request"_a = false, "saves_on_stop"_a = false,
          "is_reused"_a = false)
      .def("samples_path", &Session::samples_path)
      .def("note_cached_call", &Session::note_cached_call, WithoutGil())
      .def("await_promotion", &Session::await_promotion, WithoutGil())
      .def("suspended_seconds", &Session::suspended_seconds, WithoutGil())
      .def("newest_checkpoint", &Session::whole_checkpoint, WithoutGil())
      .def("last_saved", &Session::last_saved, WithoutGil())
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
      .def("note_epoch", &Session::note_epoch, WithoutGil())
      .def("meet", &Session::meet, WithoutGil())
      .def("gather",
           [](Session& session, const nb::bytes& payload) {
             std::string bytes = from_bytes(payload);
             {
               const nb::gil_scoped_release unlocked;
               bytes = session.gather(std::move(bytes));
             }
             return to_bytes(bytes);
           })
      .def(
          "borrow",
          [](Session& session, const Request& request) {
            return make_lent_platform(session.borrow(request),
                                      [&session](const AgentConnectInfo& it) {
                                        session.start_agents(it.arguments, it.secret);
                                      });
          },
          WithoutGil())
      .def("send_stats", &Session::send_stats)
      .def("add_ranks", &Session::add_ranks, WithoutGil())
      .def("leave", &Session::leave, nb::sig("def leave(self) -> typing.NoReturn"))
      .def("checkpoint_wanted", &Session::checkpoint_wanted, WithoutGil())
      .def("save_final_checkpoint", &Session::save_final_checkpoint, WithoutGil())
      .def("finish", &Session::finish, "failure"_a.none(), "may_reuse"_a, WithoutGil());

  nb::enum_<Verdict>(module, "Verdict")
      .value("PROCEED", Verdict::proceed)
      .value("STOP", Verdict::stop)
      .value("PAUSE", Verdict::pause)
      .value("RESIZE", Verdict::resize);
}

}  // namespace stretto
