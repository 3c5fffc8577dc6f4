#include "diagnose/classify.h"

#include <algorithm>
#include <initializer_list>

#include "core/text.h"
#include "os/process.h"

namespace stretto {
namespace {

bool mentions(std::string_view whole, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return whole.find(phrase) != std::string_view::npos;
  });
}

}  // namespace

FailureKind classify_error(std::string_view type, std::string_view message) {
  if (type == "OutOfMemoryError" ||
      mentions(message, {"CUDA out of memory", "HIP out of memory", "CUDA error: out of memory",
                         "cudaErrorMemoryAllocation", "CUBLAS_STATUS_ALLOC_FAILED",
                         "RESOURCE_EXHAUSTED: Out of memory", "OOM when allocating tensor",
                         "CUDNN_STATUS_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED",
                         "CUFFT_ALLOC_FAILED", "CUDA_ERROR_OUT_OF_MEMORY", "Failed to CUDA calloc",
                         "Cuda failure 2 'out of memory'", "Cuda failure 'out of memory'"})) {
    return FailureKind::gpu_memory;
  }
  if (type.ends_with("MemoryError") ||
      mentions(message, {"DefaultCPUAllocator: can't allocate memory", "std::bad_alloc",
                         "Cannot allocate memory"})) {
    return FailureKind::host_memory;
  }
  if (type == "DistBackendError" || type == "DistNetworkError" || type == "DistStoreError" ||
      mentions(message, {"NCCL error", "ProcessGroupNCCL", "NCCL communicator", "gloo/transport",
                         "gloo::"})) {
    return FailureKind::collective;
  }
  return FailureKind::exception;
}

bool is_broken_gpu(const Failure& failure) {
  return mentions(failure.message, {"uncorrectable ECC error", "uncorrectable NVLink error",
                                    "GPU is lost", "fallen off the bus"});
}

bool may_be_gpus_fault(const Failure& failure) {
  return failure.kind == FailureKind::gpu_memory ||
         mentions(failure.message, {"CUDA", "Cuda", "cuda", "CUBLAS", "cuDNN", "HIP error"});
}

Failure classify_death(int status, bool kernel_ran_out_of_memory, std::string_view last_output) {
  Failure failure{.kind = FailureKind::exit,
                  .message = format("The trial's process {}", describe_exit(status))};
  const int signal = fatal_signal(status);
  const auto is = [&](Signal named) { return signal == signal_number(named); };
  failure.type =
      signal != 0 ? signal_name(signal) : format("exit status {}", exit_code(status).value_or(0));
  if (is(Signal::kill) && kernel_ran_out_of_memory) {
    failure.kind = FailureKind::host_memory;
    failure.message +=
        " because the machine ran out of memory. Give trials a memory request, so "
        "that fewer run at once.";
    return failure;
  }
  if (signal != 0) failure.kind = FailureKind::signal;
  // These come from outside. The others are a process's own doing.
  failure.infrastructure = is(Signal::kill) || is(Signal::terminate) || is(Signal::hang_up);
  failure.message += signal == 0 ? " before the trial had returned." : ".";
  if (failure.infrastructure || last_output.empty()) return failure;
  if (const FailureKind kind = classify_error("", last_output); kind != FailureKind::exception)
    failure.kind = kind;
  append(failure.message, "\nThe end of its error output:\n{}", last_output);
  return failure;
}

Failure over_memory_request(double used_bytes, double requested_bytes) {
  return {
      .kind = FailureKind::host_memory,
      .message = format("The trial was stopped for using {} of memory, having asked for {}. Raise "
                        "'memory' in its resources, or make it use less.",
                        bytes_text(used_bytes), bytes_text(requested_bytes))};
}

}  // namespace stretto
