// A folder on an object store's mount, such as a Databricks volume, gcsfuse or Mountpoint for S3.
// A run cannot append or rename there, so its driver works in a local copy and uploads. What it
// uploads has the usual layout, so readers open the mounted folder itself.
#pragma once

#include <memory>
#include <string>

#include "control/store_sync.h"

namespace stretto {

// A mounted folder's working copy is this, followed by the folder's own absolute path.
std::string mounted_copies();

// Where a driver writes what belongs at the absolute `path`: there, or in its working copy.
std::string place_to_write(const std::string& path);
// The reverse: any path but one in the working copy of a mounted folder stays as it is.
std::string kept_place_of(const std::string& path);

// `copy` is the working copy's folder. There is no store if that is none.
StoreOptions mounted_store(const std::string& copy);
// Brings a run's working copy up to date, but for its checkpoints. Any other folder is left alone.
void fetch_from_mount(const std::string& copy);

}  // namespace stretto
