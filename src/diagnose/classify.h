#pragma once

#include <string_view>

#include "core/failure.h"

namespace stretto {

// Goes by an exception's class and message, or by the last output of a process that crashed.
FailureKind classify_error(std::string_view type, std::string_view message);

// For a worker that ended before its trial did. `status` is a wait status.
Failure classify_death(int status, bool kernel_ran_out_of_memory, std::string_view last_output);

Failure over_memory_request(double used_bytes, double requested_bytes);

// Whether the error says that the hardware has failed.
bool is_broken_gpu(const Failure& failure);
// Whether the error comes from a GPU's libraries, so that another GPU might not give it.
bool may_be_gpus_fault(const Failure& failure);

}  // namespace stretto
