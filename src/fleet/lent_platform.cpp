#include "fleet/lent_platform.h"

#include "fleet/remote_fleet.h"

namespace stretto {
namespace {

using StartAgents = std::function<void(const AgentConnectInfo&)>;

class LentLauncher final : public Launcher {
 public:
  LentLauncher(std::vector<NodeSpec> parts, StartAgents start_agents)
      : status_{.offers = std::move(parts)}, start_agents_(std::move(start_agents)) {}

  void start(const AgentConnectInfo& connect_info) override { start_agents_(connect_info); }
  LauncherStatus poll(const Demand& /*demand*/) override { return status_; }
  // The outer run ends those that are left, when it takes the parts back.
  void stop() override {}

 private:
  LauncherStatus status_;
  StartAgents start_agents_;
};

class LentPlatform final : public Platform {
 public:
  LentPlatform(Lent lent, StartAgents start_agents)
      : lent_(std::move(lent)), start_agents_(std::move(start_agents)) {}

  std::vector<NodeSpec> nodes() const override { return lent_.parts; }
  bool spans_machines() const override { return true; }
  std::optional<std::string> refusal(const Request& request) const override {
    return cluster_of(lent_.parts).refusal(request);
  }

  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions options) const override {
    return std::make_unique<RemoteFleet>(std::move(host), std::move(options), "the trial's run",
                                         std::make_shared<LentLauncher>(lent_.parts, start_agents_),
                                         NodeTimeouts{.silence_s = lent_.node_timeout_s});
  }

 private:
  Lent lent_;
  StartAgents start_agents_;
};

}  // namespace

std::shared_ptr<Platform> make_lent_platform(Lent lent, StartAgents start_agents) {
  std::shared_ptr<Platform> platform =
      lent.needs_agents ? std::make_shared<LentPlatform>(std::move(lent), std::move(start_agents))
                        : make_local_platform(std::move(lent.parts.at(0)));
  platform->is_lent = true;
  return platform;
}

}  // namespace stretto
