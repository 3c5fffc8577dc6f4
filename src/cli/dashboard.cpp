// stretto dashboard, and stretto report.
#include <filesystem>

#include "cli/commands.h"
#include "cli/comparison.h"
#include "cli/controls.h"
#include "core/error.h"
#include "core/json.h"
#include "journal/reader.h"
#include "os/files.h"
#include "os/http.h"
#include "os/network.h"
#include "os/process.h"
#include "os/secret.h"
#include "report/page.h"

namespace stretto {
namespace {

// None unless the text is a whole number below `count`.
std::optional<std::uint32_t> index_below(std::size_t count, std::string_view written) {
  const Value parsed = parse_number(written).value_or(Value());
  const auto* index = parsed.as<std::int64_t>();
  if (index == nullptr || *index < 0 || static_cast<std::size_t>(*index) >= count)
    return std::nullopt;
  return static_cast<std::uint32_t>(*index);
}

struct DashboardOptions {
  std::string host = "127.0.0.1";
  bool is_read_only = false;
};

// Reads the journal again only when it has grown.
class Watched {
 public:
  Watched(std::string path, DashboardOptions options)
      : path_(std::move(path)), options_(std::move(options)) {}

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

  // These are as of the last refresh.
  const RunView& view() const { return *view_; }
  const std::string& version() const { return version_; }

  HttpAnswer answer(const HttpRequest& request) {
    if (request.path == "/steer") {
      if (options_.is_read_only) return {403, "text/plain", "This dashboard is --read-only.\n"};
      return answer_instruction(request, locate_run(path_), options_.host);
    }
    refresh();
    if (request.path == "/run") {
      if (request.query("seen") == version_) return {204};
      if (data_.empty()) {
        Dict data = page_data(*view_, history_);
        set(data, "version", version_);
        if (!options_.is_read_only) set(data, "controls", controls_for(*view_));
        data_ = strict_json(data);
      }
      return {200, "application/json", data_};
    }
    const auto number = index_below(view_->state().trials().size(), request.query("number"));
    if (request.path != "/trial" || !number) return {404};
    return {200, "application/json", strict_json(trial_details(*view_, TrialId{*number}))};
  }

 private:
  std::string path_;
  DashboardOptions options_;
  std::string version_;
  std::unique_ptr<RunView> view_;
  std::optional<RunHistory> history_;
  std::string data_;
};

HttpAnswer answer_with_comparison(std::deque<Watched>& runs, const HttpRequest& request) {
  if (request.path != "/run") return {404};
  std::vector<RunView> views;
  std::string version;
  for (Watched& run : runs) {
    run.refresh();
    views.push_back(run.view());
    append(version, "{}_", run.version());
  }
  if (request.query("seen") == version) return {204};
  Dict data = comparison_page_data(views);
  set(data, "version", version);
  return {200, "application/json", strict_json(data)};
}

HttpAnswer answer_about(std::deque<Watched>& runs, const HttpRequest& request) {
  if (request.path == "/") return {200, "text/html; charset=utf-8", live_page()};
  const std::string chosen = request.query("run");
  if (chosen.empty())
    return runs.size() == 1 ? runs[0].answer(request) : answer_with_comparison(runs, request);
  const auto index = index_below(runs.size(), chosen);
  return index ? runs[*index].answer(request) : HttpAnswer{404, "text/plain", "No such run."};
}

}  // namespace

int dashboard_command(const Words& words) {
  DashboardOptions options;
  std::string& host = options.host;
  std::int64_t port = 0;
  const std::vector<RunLocation> locations = runs_named_in(parse_arguments(
      {"dashboard RUN...",
       "Serves a live page about a run, or one that compares several, until Ctrl-C. Only the\n"
       "printed address opens it, and whoever has that can steer the runs.",
       {text_option("host", "ADDRESS", "What to listen on (127.0.0.1). Traffic is not encrypted",
                    host),
        {"port", "N", "Which port (any that is free)",
         [&](const std::string& value) { port = parse_whole(value); }},
        switch_option("read-only", "Leave out the controls, and take no instructions",
                      options.is_read_only)},
       "stretto dashboard results/sweep\nssh -L 8000:127.0.0.1:8000 login stretto dashboard "
       "results/sweep --port 8000"},
      words));
  require(port >= 0 && port <= UINT16_MAX, "--port must be from 0 to 65535.");
  const Fd listener = listen_on(host, static_cast<std::uint16_t>(port));
  const std::string token = make_secret();
  print(format("http://{}:{}/?token={}", host == "0.0.0.0" ? host_name() : host,
               local_port(listener.get()), token));
  std::deque<Watched> runs;
  for (const RunLocation& location : locations) runs.emplace_back(location.path(), options);
  serve_http(listener.get(), [&](const HttpRequest& request) -> HttpAnswer {
    if (!same_secret(request.query("token"), token))
      return {403, "text/plain",
              "Open the address that `stretto dashboard` printed, with its token.\n"};
    return answer_about(runs, request);
  });
}

int report_command(const Words& words) {
  std::string output;
  const std::vector<RunLocation> locations = runs_named_in(parse_arguments(
      {"report RUN...",
       "Writes the dashboard as one HTML file that needs no server and no network. Of several "
       "runs,\n"
       "it writes their comparison.",
       {text_option("output", "FILE",
                    "Where (report.html in the run's folder, or comparison.html here)", output)},
       "stretto report results/sweep --output sweep.html\n"
       "stretto report results/first results/second"},
      words));
  std::vector<RunView> runs;
  std::ranges::transform(locations, std::back_inserter(runs), RunView::open);
  if (output.empty())
    output = runs.size() == 1 ? locations[0].folder + "/report.html" : "comparison.html";
  write_file(output,
             runs.size() == 1 ? whole_page(runs[0]) : page_with(comparison_page_data(runs)));
  print(std::filesystem::absolute(output).lexically_normal().string());
  return kSuccess;
}

}  // namespace stretto
