// TensorBoard event files. The few fields that scalars need are encoded here, because loading a
// protobuf library would cost the driver more time and memory than all the rest of a run.
#pragma once

#include <string>

#include "core/report.h"

namespace stretto {

// The header includes the config, for the HParams tab.
void append_events_header(std::string& out, double unix_time, const Value& config);
// Makes TensorBoard forget the steps from this report's on.
void append_restart_event(std::string& out, const Report& report);
void append_scalar_events(std::string& out, const Report& report);

}  // namespace stretto
