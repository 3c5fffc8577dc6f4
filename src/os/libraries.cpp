#include "os/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <string>

namespace stretto {

std::vector<void*> find_in_loaded_libraries(std::string_view name_part, const char* symbol) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  std::vector<void*> addresses;
  for (const std::string& path : paths) {
    if (path.find(name_part, path.rfind('/') + 1) == std::string::npos) continue;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* address = dlsym(library, symbol)) addresses.push_back(address);
    dlclose(library);
  }
  return addresses;
}

}  // namespace stretto
