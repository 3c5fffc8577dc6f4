// stretto dashboard, and stretto report.
#include <filesystem>

#include "cli/commands.h"
#include "core/error.h"
#include "core/json.h"
#include "os/files.h"
#include "os/http.h"
#include "os/network.h"
#include "os/process.h"
#include "os/secret.h"
#include "report/page.h"

namespace stretto {
namespace {

// Reads the journal again only when it has grown.
class Watched {
 public:
  explicit Watched(std::string path) : path_(std::move(path)) {}

  HttpAnswer answer(const HttpRequest& request) {
    if (request.path == "/") return {200, "text/html; charset=utf-8", live_page()};
    refresh();
    if (request.path == "/run") {
      if (request.query("seen") == version_) return {204};
      if (data_.empty()) {
        Dict data = page_data(*view_, history_);
        set(data, "version", version_);
        data_ = strict_json(data);
      }
      return {200, "application/json", data_};
    }
    const auto number =
        parse_number(request.query("number")).value_or(Value()).number().value_or(-1);
    const bool exists = number >= 0 && number < static_cast<double>(view_->state().trials().size());
    if (request.path != "/trial" || !exists) return {404};
    return {200, "application/json",
            strict_json(trial_details(*view_, static_cast<TrialId>(number)))};
  }

 private:
  void refresh() {
    const RunLocation location = locate_run(path_);
    if (!view_ || view_->location().run != location.run) {
      history_.reset();
      view_ = std::make_unique<RunView>(RunView::open(location));
    } else if (!view_->catch_up()) {
      return;
    }
    version_ = format("{}-{}-{}", location.run, view_->state().entry_count(), view_->live());
    data_.clear();
  }

  std::string path_;
  std::string version_;
  std::unique_ptr<RunView> view_;
  std::optional<RunHistory> history_;
  std::string data_;
};

}  // namespace

int dashboard_command(const Words& words) {
  std::string host = "127.0.0.1";
  std::int64_t port = 0;
  const RunLocation location = run_named_in(parse_arguments(
      {"dashboard FOLDER",
       "Serves a live page about a run, until Ctrl-C. Only the printed address opens it.",
       {text_option("host", "ADDRESS", "What to listen on (127.0.0.1). Traffic is not encrypted",
                    host),
        {"port", "N", "Which port (any that is free)",
         [&](const std::string& value) { port = parse_whole(value); }}},
       "stretto dashboard results/sweep\nssh -L 8000:127.0.0.1:8000 login stretto dashboard "
       "results/sweep --port 8000"},
      words));
  require(port >= 0 && port <= UINT16_MAX, "--port must be from 0 to 65535.");
  const Fd listener = listen_on(host, static_cast<std::uint16_t>(port));
  const std::string token = make_secret();
  print(format("http://{}:{}/?token={}", host == "0.0.0.0" ? host_name() : host,
               local_port(listener.get()), token));
  Watched run(location.path());
  serve_http(listener.get(), [&](const HttpRequest& request) -> HttpAnswer {
    if (!same_secret(request.query("token"), token))
      return {403, "text/plain",
              "Open the address that `stretto dashboard` printed, with its token.\n"};
    return run.answer(request);
  });
}

int report_command(const Words& words) {
  std::string output;
  RunView view = RunView::open(run_named_in(parse_arguments(
      {"report FOLDER",
       "Writes the dashboard as one HTML file that needs no server and no network.",
       {text_option("output", "FILE", "Where (report.html in the run's folder)", output)},
       "stretto report results/sweep --output sweep.html"},
      words)));
  if (output.empty()) output = view.location().folder + "/report.html";
  write_file(output, whole_page(view));
  print(std::filesystem::absolute(output).lexically_normal().string());
  return kSuccess;
}

}  // namespace stretto
