// Where things lie in a run's folder.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/ids.h"
#include "os/lease.h"

namespace stretto {

// A folder can hold several runs, when a script with a fixed name is run again. They count from 1.
struct RunLocation {
  std::string folder;
  std::uint32_t run = 0;

  // Segments count from 1. Each driver begins a new one.
  std::string segment_path(std::uint32_t segment) const;
  std::uint32_t segment_count() const;
  // It names this run, whichever is the folder's newest.
  std::string own_path() const;
  // The folder if this run is its newest, else its own path.
  std::string path() const;
};

// The run is 0 unless this is a run's own path. It does not look at the disk.
RunLocation run_named_by(const std::string& path);

std::string journal_directory(const std::string& folder);
// Large objects of configs, each named by its hash.
std::string objects_directory(const std::string& folder);
std::string lock_file(const std::string& folder);
// The lease on a run in a store. It has another name, so that it never takes a working copy's
// place.
std::string store_lease_file(const std::string& folder);
// Who writes the folder now, directly or through a working copy.
std::optional<Lease::Holder> driver_of(const std::string& folder);
// The run and the number of the segment with this name, which is relative to the run's folder.
std::optional<std::pair<std::uint32_t, std::uint32_t>> segment_named(std::string_view name);
// 0 if there is none.
std::uint32_t newest_run(const std::string& folder);

// These lie in a trial's folder. Each rank works in a folder of its own until the trial has ended.
std::string working_name(std::uint32_t rank = 0);
bool is_working_name(std::string_view name);
std::string checkpoint_name(std::uint32_t index);
bool is_checkpoint_name(std::string_view name);
std::string staging_name(std::uint32_t attempt_number);
bool is_staging_name(std::string_view name);
// Moves the other ranks' folders into `first`, and returns once that survives a power cut. What
// differs from an earlier rank's file of the same name goes into rank_N there.
void merge_ranks(const std::string& first, const std::map<std::uint32_t, std::string>& others);
// Makes an attempt's staging folder a checkpoint. A gang's has a folder for each of `ranks`, which
// are merged.
void commit_staging(const std::string& trial_path, std::uint32_t attempt_number,
                    std::span<const std::uint32_t> ranks, std::uint32_t index);

}  // namespace stretto
