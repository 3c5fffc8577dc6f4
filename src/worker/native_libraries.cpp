#include "worker/native_libraries.h"

#include <vector>

#include "os/children.h"
#include "os/libraries.h"

namespace stretto {
namespace {

// A function by that name from each loaded library whose file name holds `name_part`. Wheels
// bundle their own copies, so there can be several.
template <typename Function>
std::vector<Function*> find_functions(std::string_view name_part, const char* symbol) {
  std::vector<Function*> functions;
  for (void* address : find_in_loaded_libraries(name_part, symbol))
    functions.push_back(reinterpret_cast<Function*>(address));
  return functions;
}

bool cuda_has_started() {
  // Before cuInit, every driver call answers that CUDA is not initialised.
  for (auto* count_devices : find_functions<int(int*)>("libcuda.so", "cuDeviceGetCount")) {
    int devices = 0;
    if (count_devices(&devices) == 0) return true;
  }
  return false;
}

// A child waits for ever on the threads of a GNU OpenMP pool that only its parent has.
bool openmp_hangs_in_child() {
  const auto entries =
      find_functions<void(void (*)(void*), void*, unsigned, unsigned)>("libgomp", "GOMP_parallel");
  const auto run_all = [&] {
    for (auto* run_parallel : entries) run_parallel([](void*) {}, nullptr, 2, 0);
  };
  return !entries.empty() && hangs_in_fork(run_all, 2);
}

}  // namespace

std::optional<std::string> fork_hazard() {
  if (cuda_has_started()) return "importing them starts CUDA, which a forked process cannot use.";
  if (openmp_hangs_in_child())
    return "importing them starts OpenMP threads, which hangs a forked process.";
  return std::nullopt;
}

void resize_thread_pools(int threads) {
  const auto tell = [threads](std::string_view library, const char* setter) {
    for (auto* set_threads : find_functions<void(int)>(library, setter)) set_threads(threads);
  };
  tell("omp", "omp_set_num_threads");
  tell("mkl_rt", "MKL_Set_Num_Threads");
  for (const char* setter :
       {"openblas_set_num_threads", "openblas_set_num_threads64_", "scipy_openblas_set_num_threads",
        "scipy_openblas_set_num_threads64_"}) {
    tell("openblas", setter);
  }
  // That has started its threads, which would spin for a while. It starts them again at need.
  for (auto* end_threads : find_functions<int()>("openblas", "blas_thread_shutdown_"))
    end_threads();
}

}  // namespace stretto
