#include "fleet/platform.h"

#include "agent/gpus.h"
#include "core/error.h"
#include "fleet/local_fleet.h"
#include "fleet/remote_fleet.h"
#include "fleet/slurm_platform.h"
#include "os/process.h"

namespace stretto {
namespace {

class LocalPlatform final : public Platform {
 public:
  LocalPlatform(NodeSpec node, std::string warning)
      : node_(std::move(node)), warning_(std::move(warning)) {}

  std::vector<NodeSpec> nodes() const override { return {node_}; }
  bool spans_machines() const override { return false; }
  std::string warning() const override { return warning_; }

  std::optional<std::string> refusal(const Request& request) const override {
    const bool lacks_gpus = request.each.units(kGpu) > 0 && node_.resources.units(kGpu) == 0;
    return cluster_of({node_}).refusal(request, lacks_gpus ? gpu_driver_trouble() : "");
  }

  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const override {
    NodeSpec node = with_chosen_gpus(node_, options.worker_environment);
    return make_local_fleet(std::move(host), std::move(options), std::move(node));
  }

 private:
  NodeSpec node_;
  std::string warning_;
};

class RayPlatform final : public Platform {
 public:
  explicit RayPlatform(PlatformOptions options) : options_(std::move(options)) {}

  std::vector<NodeSpec> nodes() const override { return {}; }
  bool spans_machines() const override { return true; }
  std::string ray_address() const override { return options_.address; }
  // The autoscaler may add a larger node.
  std::optional<std::string> refusal(const Request& /*request*/) const override { return {}; }

  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const override {
    return std::make_unique<RemoteFleet>(std::move(host), std::move(options), "the Ray cluster",
                                         options_.make_ray_launcher(options_.address),
                                         options_.timeouts);
  }

 private:
  PlatformOptions options_;
};

bool names_ray_cluster(std::string_view address) {
  return address == "ray" || (address.find(':') != std::string_view::npos &&
                              address.find("://") == std::string_view::npos);
}

bool declares_nothing(const Declared& declared) {
  return !declared.cpus && !declared.gpus && !declared.memory_bytes && declared.custom.empty();
}

// As in Ray, RAY_ADDRESS stands in for "auto" and for no address, and without it "auto" is the
// cluster that has been started here. A Slurm job and declared resources come before both, unless
// the script says "auto" and the variable is set.
std::string address_in_force(const PlatformOptions& options) {
  const bool is_free = declares_nothing(options.declared) && !is_in_slurm_job();
  const auto variable = get_env("RAY_ADDRESS");
  // Ray's file with the address outlives a cluster that was killed, so its daemon is looked for.
  if (!variable)
    return options.address == "auto" && is_free && is_running_here("raylet") ? "ray"
                                                                             : options.address;
  std::string named = *variable == "auto" ? "ray" : *variable;
  const bool is_open = options.address.empty() && names_ray_cluster(named) && is_free;
  return options.address == "auto" || is_open ? named : options.address;
}

}  // namespace

std::shared_ptr<Platform> make_local_platform(NodeSpec node, std::string warning) {
  return std::make_shared<LocalPlatform>(std::move(node), std::move(warning));
}

std::shared_ptr<Platform> find_platform(const PlatformOptions& given) {
  PlatformOptions options = given;
  const std::string& address = options.address = address_in_force(given);
  require(options.timeouts.silence_s >= 1, "{} must be at least 1.",
          setting_name("node_timeout_s"));
  require(!address.starts_with("ray://"),
          "{} is Ray Client, through which the nodes could not reach this driver. Start the run on "
          "the cluster, as with `ray job submit`, with the address \"ray\".",
          address);
  std::shared_ptr<Platform> chosen;
  if (names_ray_cluster(address)) {
    require(declares_nothing(options.declared),
            "A Ray cluster says what its nodes have. Leave {} and the like out.",
            setting_name("num_cpus"));
    chosen = std::make_shared<RayPlatform>(options);
  } else if (address == "local" || !is_in_slurm_job()) {
    chosen = make_local_platform(probe_node(options.declared));
  }
  require(names_ray_cluster(address) || address.empty() || address == "auto" || address == "local",
          R"(The address must be "local", "auto", "ray" or HOST:PORT, not '{}'.)", address);
  return is_in_slurm_job() ? make_slurm_platform(options, std::move(chosen)) : chosen;
}

}  // namespace stretto
