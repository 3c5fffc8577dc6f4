#include "worker/native_libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

namespace stretto {
namespace {

// A function by that name from each loaded library whose file name holds `name_part`. Wheels
// bundle their own copies, so there can be several.
template <typename Function>
std::vector<Function*> find_functions(std::string_view name_part, const char* symbol) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  std::vector<Function*> functions;
  for (const std::string& path : paths) {
    if (path.find(name_part, path.rfind('/') + 1) == std::string::npos) continue;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* function = dlsym(library, symbol))
      functions.push_back(reinterpret_cast<Function*>(function));
    dlclose(library);
  }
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
  if (entries.empty()) return false;
  const pid_t canary = fork();
  if (canary == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(2);
    for (auto* run_parallel : entries) run_parallel([](void*) {}, nullptr, 2, 0);
    _exit(0);
  }
  int status = 0;
  while (canary > 0 && waitpid(canary, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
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
}

}  // namespace stretto
