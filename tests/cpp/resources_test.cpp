// What a machine has, and where a request goes.
#include "core/random.h"
#include "os/cgroup.h"
#include "sim/occupancy.h"
#include "sim/simulation.h"
#include "support.h"

namespace stretto {
namespace {

using sim::make_node;

// "node:gpu,gpu" for each rank, or "-" if it does not fit.
std::string place(Cluster& cluster, const Request& request) {
  const Placement placement = cluster.find(request);
  if (placement.empty() || !cluster.acquire(request.each, placement)) return "-";
  std::vector<std::string> ranks;
  for (const RankPlacement& rank : placement) {
    std::vector<std::string> gpus;
    gpus.reserve(rank.gpus.size());
    for (const std::uint32_t gpu : rank.gpus) gpus.push_back(std::to_string(gpu));
    ranks.push_back(format("{}:{}", index_of(rank.node), join(gpus, ",")));
  }
  return join(ranks, " ");
}

std::string place(Cluster& cluster, const NamedQuantities& quantities) {
  return place(cluster, make_request(quantities));
}

TEST(Placement, FractionsShareTheFullestGpuAndNeverSpanTwo) {
  Cluster cluster;
  cluster.add_node(make_node(8, 3));
  EXPECT_EQ(cluster.capacity_for(make_request({{"gpu", 0.4}})), 6);
  EXPECT_EQ(place(cluster, {{"gpu", 0.6}}), "0:0");
  EXPECT_EQ(place(cluster, {{"gpu", 0.6}}), "0:1");
  EXPECT_EQ(place(cluster, {{"gpu", 0.1}}), "0:0");
  EXPECT_EQ(place(cluster, {{"gpu", 1}}), "0:2");
  EXPECT_EQ(place(cluster, {{"gpu", 0.5}}), "-");
}

TEST(Placement, TenTenthsAndThreeThirdsMakeOne) {
  Cluster cluster;
  cluster.add_node(make_node(1, 1));
  EXPECT_EQ(cluster.capacity_for(make_request({{"cpu", 0.1}})), 10);
  EXPECT_EQ(cluster.capacity_for(make_request({{"gpu", 1.0 / 3}})), 3);
}

TEST(Placement, FillsTheFullestNodeAndKeepsGpuNodesForLast) {
  Cluster cluster;
  for (const NodeSpec& node : {make_node(4, 2), make_node(4, 0), make_node(2, 0)})
    cluster.add_node(node);
  EXPECT_EQ(place(cluster, {{"cpu", 1}}), "2:");
  EXPECT_EQ(place(cluster, {{"cpu", 2}}), "1:");
  EXPECT_EQ(place(cluster, {{"cpu", 3}}), "0:");
  cluster.remove_node(NodeId{2});
  EXPECT_EQ(place(cluster, {{"cpu", 1}}), "1:");
  EXPECT_EQ(place(cluster, {{"gpu", 2}}), "0:0,1");
}

TEST(Placement, AGangLiesOnAsFewNodesAsItCanOrWaitsWhole) {
  Cluster cluster;
  for (const int gpus : {2, 4, 3, 1}) cluster.add_node(make_node(8, gpus));
  const auto gang = [&](int ranks, std::string_view strategy = "PACK") {
    return place(cluster, make_gang_request({{"gpu", 1}}, ranks, strategy));
  };
  EXPECT_EQ(gang(5, "STRICT_PACK"), "-");
  EXPECT_EQ(gang(3), "2:0 2:1 2:2");
  EXPECT_EQ(gang(5), "1:0 1:1 1:2 1:3 3:0");
  EXPECT_EQ(gang(3), "-");
  EXPECT_EQ(gang(2, "STRICT_SPREAD"), "-");
  EXPECT_EQ(gang(2, "SPREAD"), "0:0 0:1");
  EXPECT_TRUE(cluster.refusal(make_gang_request({{"gpu", 1}}, 11))
                  .value_or("")
                  .ends_with(format("Lower {} to 10, or ask for less for each.",
                                    setting_name("num_workers"))));
}

TEST(Placement, FindsRoomExactlyWhenAPlainCountDoes) {
  Random random(3);
  const auto up_to = [&](std::uint64_t most) {
    return static_cast<double>(random.below(most + 1));
  };
  Cluster cluster;
  sim::Occupancy plain;
  for (int count = 0; count < 12; ++count) {
    const NodeSpec node = make_node(1 + up_to(7), static_cast<int>(up_to(4)));
    plain.add(cluster.add_node(node), node);
  }
  std::vector<std::pair<RankPlacement, sim::Holding>> held;
  for (int round = 0; round < 5000; ++round) {
    const double gpus = random.chance(0.5) ? up_to(3) : up_to(9) / 10;
    Request request = make_request({{"cpu", 0.5 + up_to(4)}, {"gpu", gpus}});
    request.ranks = static_cast<std::uint32_t>(random.below(5));
    request.spread = static_cast<Spread>(random.below(4));
    const Placement placement = cluster.find(request);
    ASSERT_EQ(placement.size(), plain.has_room(request) ? request.processes() : 0);
    ASSERT_TRUE(cluster.acquire(request.each, placement));
    for (const RankPlacement& rank : placement) {
      sim::Holding holding{rank.node, request.each};
      for (const std::uint32_t gpu : rank.gpus) holding.gpu_names.push_back(std::to_string(gpu));
      ASSERT_TRUE(plain.take(holding));
      held.emplace_back(rank, holding);
    }
    if (placement.empty() && !held.empty()) {
      std::swap(held.back(), held[random.below(held.size())]);
      cluster.release(held.back().second.request, {held.back().first});
      plain.give_back(held.back().second);
      held.pop_back();
    }
  }
}

TEST(Placement, RefusesGpusThatDoNotMatchTheRequest) {
  Cluster cluster;
  cluster.add_node(make_node(1, 2));
  for (const std::vector<std::uint32_t>& gpus : {std::vector{0U}, {0U, 0U}, {0U, 2U}}) {
    EXPECT_FALSE(cluster.acquire(make_request({{"gpu", 2}}).each, {{NodeId{0}, gpus}}));
  }
}

TEST(Placement, ARefusalGivesBothNumbersAndAWayOut) {
  Cluster cluster;
  cluster.add_node(make_node(4, 0));
  const auto refusal = [&](const NamedQuantities& wanted) {
    return cluster.refusal(make_request(wanted)).value_or("none");
  };
  EXPECT_EQ(refusal({{"cpu", 4}}), "none");
  EXPECT_TRUE(refusal({{"cpu", 5}}).starts_with("A trial asks for 5 CPUs, but this machine has 4"));
  EXPECT_TRUE(refusal({{"gpus", 1}}).ends_with("Did you mean 'gpu'?"));
  cluster.add_node(make_node(1, 1));
  EXPECT_NE(refusal({{"cpu", 2}, {"gpu", 1}}).find("no single node"), std::string::npos);
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "1.5 GPUs", [] { make_request({{"gpu", 1.5}}); }));
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "without limit", [] { make_request({{"cpu", 0}}); }));
}

CgroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  for (const auto& [path, contents] : files) {
    make_directories(root.path + path.substr(0, path.rfind('/')));
    write_file(root.path + path, contents + "\n");
  }
  return read_cgroup_limits(root.path);
}

TEST(Cgroup, V2TakesTheTightestLimitOnTheWayUp) {
  const CgroupLimits limits = limits_with({
      {"/proc/self/cgroup", "0::/job/step"},
      {"/proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"},
      {"/sys/fs/cgroup/job/cpu.max", "250000 100000"},
      {"/sys/fs/cgroup/job/memory.max", "4096"},
      {"/sys/fs/cgroup/job/step/cpu.max", "max 100000"},
      {"/sys/fs/cgroup/job/step/memory.max", "1024"},
      {"/sys/fs/cgroup/other/cpu.max", "1000 100000"},
  });
  EXPECT_EQ(limits.cpus, 2.5);
  EXPECT_EQ(limits.memory_bytes, 1024);
}

TEST(Cgroup, V1IsFoundWhereAContainerMountsOnlyItsOwnGroup) {
  const CgroupLimits limits = limits_with({
      {"/proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/"},
      {"/proc/self/mountinfo",
       "31 23 0:27 /docker/abc /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
       "32 23 0:28 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000"},
      {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000"},
      {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "2048"},
  });
  EXPECT_EQ(limits.cpus, 2);
  EXPECT_EQ(limits.memory_bytes, 2048);
}

TEST(Cgroup, NoQuotaAndNoFilesMeanNoLimit) {
  EXPECT_FALSE(limits_with({
                               {"/proc/self/cgroup", "4:cpu:/"},
                               {"/proc/self/mountinfo",
                                "31 23 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"},
                               {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                               {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"},
                           })
                   .cpus);
  EXPECT_FALSE(limits_with({}).memory_bytes);
}

}  // namespace
}  // namespace stretto
