#include "program/standalone.h"

#include "core/text.h"
#include "os/files.h"
#include "os/variables.h"

// The files, each after a line with a form feed and its name.
extern "C" const char stretto_standalone[];  // NOLINT(*-avoid-c-arrays, *-identifier-naming)

namespace stretto {
namespace {

void for_each_standalone_file(const auto& visit) {
  for (const std::string& part : split(static_cast<const char*>(stretto_standalone), '\f')) {
    if (const std::size_t end = part.find('\n'); end != std::string::npos)
      visit(part.substr(0, end), part.substr(end + 1));
  }
}

}  // namespace

void write_standalone_package(const std::string& folder) {
  make_directories(folder);
  for_each_standalone_file([&](const std::string& name, const std::string& source) {
    write_file(format("{}/{}", folder, name), source);
  });
}

void write_wandb_bridge(const std::string& scratch) {
  make_directories(scratch + "/site");
  for_each_standalone_file([&](const std::string& name, const std::string& source) {
    if (name == "wandb_bridge.py") write_file(scratch + "/site/sitecustomize.py", source);
  });
}

void load_wandb_bridge(std::vector<std::string>& variables, const std::string& scratch) {
  const std::string path = find_variable(variables, "PYTHONPATH").value_or("");
  set_variable(variables, format("PYTHONPATH={}/site{}{}", scratch, path.empty() ? "" : ":", path));
}

}  // namespace stretto
