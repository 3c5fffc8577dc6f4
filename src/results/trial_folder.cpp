#include "results/trial_folder.h"

#include <algorithm>
#include <cerrno>

#include "core/json.h"
#include "core/text.h"
#include "os/files.h"
#include "results/tensorboard.h"

namespace stretto {
namespace {

constexpr std::string_view kJson = "result.json";
constexpr std::string_view kCsv = "progress.csv";
constexpr std::string_view kEvents = "events.out.tfevents.stretto";

void keep_first_lines(const std::string& path, std::uint64_t lines) {
  const std::string contents = read_file(path).value_or("");
  std::size_t size = 0;
  for (; lines > 0 && contents.find('\n', size) != std::string::npos; --lines)
    size = contents.find('\n', size) + 1;
  if (size < contents.size() && !truncate_file(path, size)) fail_storage("write", path, errno);
}

}  // namespace

TrialFolder::TrialFolder(std::string path, Value config, const FileOptions& options,
                         std::uint64_t reports)
    : path_(std::move(path)), config_(std::move(config)), options_(options), reports_(reports) {
  make_directories(path_);
}

// A log file may be given as an absolute path.
std::string TrialFolder::file(std::string_view name) const {
  return name.starts_with('/') ? std::string(name) : format("{}/{}", path_, name);
}

void TrialFolder::write_params(const std::string& pickled_config) const {
  write_file(file("params.json"), pretty_json(config_));
  if (!pickled_config.empty()) write_file(file("params.pkl"), pickled_config);
  if (!options_.always_create_output) return;
  for (const std::string& name : options_.output_names) {
    const std::string path = file(name);
    make_directories(path.substr(0, path.rfind('/') + 1));
    append_file(path, "");
  }
}

void TrialFolder::change_params(Value config, const std::string& pickled_config) {
  if (config == config_) return;
  config_ = std::move(config);
  write_params(pickled_config);
}

void TrialFolder::write_params_with_next_report(std::string pickled_config) {
  next_params_ = std::move(pickled_config);
}

void TrialFolder::write_error(const Failure& failure) const {
  append_file(file("error.txt"), failure.details() + "\n");
  if (!failure.payload.empty()) write_file(file("error.pkl"), failure.payload);
}

void TrialFolder::continue_after(std::uint64_t reports) {
  flush(false);
  if (reports < reports_) keep_first_lines(file(kJson), reports);
  std::string header = read_first_line(file(kCsv));
  // A name in quotes may hold a line's end.
  if (std::ranges::count(header, '"') % 2 == 1) header = read_file(file(kCsv)).value_or("");
  csv_.resume(header, reports, reports < reports_);
  csv_exists_ = true;
}

void TrialFolder::add_report(const Report& report, const ReportOrigin& origin) {
  const bool first_of_attempt = !std::exchange(continued_, true);
  if (const auto pickled = std::exchange(next_params_, std::nullopt)) write_params(*pickled);
  if (first_of_attempt && reports_ > 0) continue_after(report.sequence - 1);
  if (options_.tensorboard) {
    if (reports_ == 0) append_events_header(events_, report.unix_time, config_);
    if (report.sequence <= reports_) append_restart_event(events_, report);
    append_scalar_events(events_, report);
  }
  reports_ = report.sequence;

  Value result = result_of(report, origin);
  csv_.add(flatten(result));
  set(*result.as<Dict>(), "config", config_);
  append_json(json_, result);
  json_ += '\n';
}

void TrialFolder::add_output(Stream stream, std::string_view bytes) {
  // One buffer for a shared file keeps the order in which the two arrived.
  const bool shared = options_.output_names[0] == options_.output_names[1];
  output_.at(stream == Stream::err && !shared ? 1 : 0) += bytes;
}

void TrialFolder::flush(bool is_last) {
  const bool owes_csv = is_last && csv_.new_bytes() > 0;
  if (json_.empty() && output_[0].empty() && output_[1].empty() && !owes_csv) return;
  // Someone who clears a trial's folder away must not end the run.
  if (!path_exists(path_)) make_directories(path_);
  const auto append_pending = [this](std::string_view name, std::string& pending) {
    if (!pending.empty()) append_file(file(name), std::exchange(pending, {}));
  };
  append_pending(options_.output_names[0], output_[0]);
  append_pending(options_.output_names[1], output_[1]);
  if (json_.empty() && !owes_csv) return;
  append_pending(kJson, json_);
  append_pending(kEvents, events_);
  write_csv(is_last);
}

void TrialFolder::write_csv(bool is_last) {
  if (!csv_.needs_rewrite()) return append_file(file(kCsv), csv_.take_new_rows());
  if (!std::exchange(csv_exists_, true)) return write_file(file(kCsv), csv_.take_whole(""));
  // A trial may bring new names with every report, so rewriting is kept in step with the size.
  constexpr std::size_t kFreeBytes = std::size_t{16} << 10U;
  const std::size_t size = file_size(file(kCsv)).value_or(0) + csv_.new_bytes();
  if (!is_last && csv_bytes_rewritten_ > (2 * size) + kFreeBytes) return;
  const std::string whole = csv_.take_whole(read_file(file(kCsv)).value_or(""));
  csv_bytes_rewritten_ += whole.size();
  replace_file(file(kCsv), whole);
}

void TrialFolder::restore_reports(const std::vector<std::pair<Report, ReportOrigin>>& reports,
                                  const Trial& trial) {
  if (reports.empty()) return;
  for (const auto& [report, origin] : reports) {
    if (!trial.former_configs.empty()) config_ = trial.config_at(report.sequence);
    add_report(report, origin);
  }
  const std::string csv = csv_.take_whole("");
  if (read_file(file(kJson)) == json_ && file_size(file(kCsv)) == csv.size()) return;
  replace_file(file(kJson), json_);
  replace_file(file(kCsv), csv);
  if (options_.tensorboard) replace_file(file(kEvents), events_);
}

}  // namespace stretto
