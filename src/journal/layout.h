// Where things lie in an experiment's folder.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ids.h"

namespace stretto {

// A folder can hold several runs, when a script with a fixed name is run again. They count from 1.
struct RunLocation {
  std::string folder;
  std::uint32_t run = 0;

  // Segments count from 1, one for each time that a driver started.
  std::string segment_path(std::uint32_t segment) const;
  std::uint32_t segment_count() const;
};

std::string journal_directory(const std::string& folder);
// Large objects of configs, each named by its hash.
std::string objects_directory(const std::string& folder);
std::string lock_file(const std::string& folder);
// Whoever makes this file asks the folder's driver to stop.
std::string stop_file(const std::string& folder);
// For a name relative to the experiment.
bool is_segment(std::string_view name);
// 0 if there is none.
std::uint32_t newest_run(const std::string& folder);

// These lie in a trial's folder.
std::string checkpoint_name(std::uint32_t index);
bool is_checkpoint_name(std::string_view name);
std::string staging_name(std::uint32_t attempt_number);
bool is_staging_name(std::string_view name);
// Makes an attempt's staging folder a checkpoint. A gang's has a folder for each of `ranks`, which
// are merged; of two files with one name, the first rank's stays.
void commit_staging(const std::string& trial_path, std::uint32_t attempt_number,
                    std::span<const std::uint32_t> ranks, std::uint32_t index);

}  // namespace stretto
