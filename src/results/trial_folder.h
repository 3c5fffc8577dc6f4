#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/failure.h"
#include "results/csv.h"
#include "results/result.h"
#include "wire/messages.h"

namespace stretto {

struct FileOptions {
  bool tensorboard = false;
  // These files take standard output and standard error.
  std::array<std::string, 2> output_names = {"stdout", "stderr"};
  // Otherwise they appear with the first output.
  bool always_create_output = false;
};

// The files of one trial in Ray's formats. They are views of the journal, and are not synced.
// Additions are held until flush(), which leaves no file open.
class TrialFolder {
 public:
  // `reports` is how many the files hold already.
  TrialFolder(std::string path, Value config, const FileOptions& options, std::uint64_t reports);

  void write_params(const std::string& pickled_config) const;
  // For a trial that has asked for other parameters than it was offered.
  void change_params(Value config, const std::string& pickled_config);
  // For a new config, so that the files never show one that has made none of the results.
  void write_params_with_next_report(std::string pickled_config);
  void write_error(const Failure& failure) const;
  void add_report(const Report& report, const ReportOrigin& origin);
  void add_output(Stream stream, std::string_view bytes);
  // Until the last flush, reports with new columns may be held back from progress.csv.
  void flush(bool is_last);

  // Writes the files of reports anew unless they have exactly these, in a folder made with
  // `reports` 0.
  void restore_reports(const std::vector<std::pair<Report, ReportOrigin>>& reports,
                       const Trial& trial);

 private:
  std::string file(std::string_view name) const;
  void continue_after(std::uint64_t reports);
  void write_csv(bool is_last);

  std::string path_;
  Value config_;
  const FileOptions& options_;
  std::uint64_t reports_;
  bool continued_ = false;
  bool csv_exists_ = false;
  std::size_t csv_bytes_rewritten_ = 0;
  std::optional<std::string> next_params_;
  std::string json_;
  CsvAppender csv_;
  std::string events_;
  std::array<std::string, 2> output_;
};

}  // namespace stretto
