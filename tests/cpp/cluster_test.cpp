#include <gtest/gtest.h>

#include "core/error.h"
#include "fleet/reservation.h"
#include "fleet/slurm_job.h"
#include "wire/file_sender.h"
#include "wire/framing.h"

namespace stretto {
namespace {

using Names = std::vector<std::string>;

// Returns all that passed between the two.
std::string shake(Handshake& controller, Handshake& agent) {
  std::string passed;
  while (controller.wanted() > 0 || agent.wanted() > 0) {
    const std::string down = controller.take_outgoing();
    const std::string up = agent.take_outgoing();
    passed += down + up;
    if (!up.empty()) controller.step(up);
    if (!down.empty()) agent.step(down);
  }
  return passed;
}

TEST(Handshake, AProofHoldsForOneConnectionAndOneDirection) {
  Handshake controller(Side::controller, "secret");
  Handshake agent(Side::agent, "secret");
  const std::string passed = shake(controller, agent);
  const std::string agents_greeting = passed.substr(64, 64);
  const std::string agents_proof = passed.substr(128, 32);

  Handshake replayed_to(Side::controller, "secret");
  replayed_to.step(agents_greeting);
  EXPECT_THROW(replayed_to.step(agents_proof), Error);
  EXPECT_EQ(replayed_to.take_outgoing().size(), 64U);

  Handshake mirrored(Side::agent, "secret");
  mirrored.step(mirrored.take_outgoing());
  EXPECT_THROW(mirrored.step(mirrored.take_outgoing()), Error);
}

TEST(Handshake, SealedMessagesCannotBeChangedOrRepeated) {
  Handshake controller(Side::controller, "secret");
  Handshake agent(Side::agent, "secret");
  shake(controller, agent);
  Seal sending = controller.seals().sending;
  std::string frame;
  append_message(frame, Kill{{TrialId{7}, 1}}, sending);
  const auto take = [](const std::string& bytes, Seal& seal) {
    std::string_view rest = bytes;
    return take_message(rest, seal).has_value();
  };

  Seal receiving = agent.seals().receiving;
  EXPECT_TRUE(take(frame, receiving));
  EXPECT_THROW(take(frame, receiving), Error);
  for (std::size_t at = 4; at < frame.size(); ++at) {
    std::string changed = frame;
    ++changed[at];
    Seal fresh = agent.seals().receiving;
    EXPECT_THROW(take(changed, fresh), Error) << at;
  }
  Seal fresh = agent.seals().receiving;
  EXPECT_THROW(take("\xff\xff\xff\x7f", fresh), Error);
}

TEST(Pieces, StayBelowTheirRoot) {
  for (const char* path : {"../x", "/x", "a/../../x", "", "a//b", "."})
    EXPECT_THROW(store_chunk({.kind = FileChunk::Kind::removal, .path = path}, "/no/such/root"),
                 Error)
        << path;
}

TEST(Slurm, HostlistsExpand) {
  EXPECT_EQ(expand_hostlist("n[09-10,3],gpu1"), (Names{"n09", "n10", "n3", "gpu1"}));
  EXPECT_EQ(expand_hostlist("r[1-2]-n[9-10]"), (Names{"r1-n9", "r1-n10", "r2-n9", "r2-n10"}));
}

TEST(Slurm, AJobsListingGivesEachNodesShareAndItsLimit) {
  const SlurmJob job = parse_slurm_job("7", R"(JobId=8 ArrayJobId=7 ArrayTaskId=0 JobName=other
     Nodes=z CPU_IDs=0 Mem=1 GRES=
JobId=7 ArrayJobId=7 ArrayTaskId=1 JobName=ours
   RunTime=00:00:00 TimeLimit=04:00:00 TimeMin=N/A
   StartTime=1000 EndTime=15400 Deadline=N/A
   NumNodes=3 NumCPUs=14
     Nodes=a[1-2] CPU_IDs=0-3,8-9 Mem=2048 GRES=gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:1),nic:1
     Nodes=b CPU_IDs=0-1 Mem=0 GRES=
)");
  ASSERT_EQ(job.nodes.size(), 3U);
  EXPECT_EQ(job.nodes[1].hostname, "a2");
  EXPECT_EQ(job.nodes[1].resources,
            make_resources({{"CPU", 6}, {"GPU", 3}, {"memory", 2048.0 * 1024 * 1024}}));
  EXPECT_EQ(job.nodes[2].resources, make_resources({{"CPU", 2}}));
  EXPECT_EQ(job.stop_at(), 15340);
}

TEST(Reservation, TakesWhatTheRunCanUse) {
  const std::vector<NodeSpec> free = {node_with("small", {{"CPU", 2}}),
                                      node_with("large", {{"CPU", 9}})};
  const auto reserved = [&](const Request& request, std::uint64_t trials, bool known = true) {
    Names parts;
    for (const NodeSpec& part : parts_to_reserve(free, {}, {request, trials, known}))
      parts.push_back(format("{} {}", part.hostname, part.resources.quantity(kCpu)));
    return parts;
  };
  const NamedQuantities two = {{"CPU", 2}};
  EXPECT_EQ(reserved(make_request(two), 3), (Names{"large 6"}));
  EXPECT_EQ(reserved(make_request(two), 99), (Names{"large 8", "small 2"}));
  EXPECT_EQ(reserved(make_request(two), 1, false), (Names{"small 2", "large 9"}));
  EXPECT_EQ(reserved(make_gang_request(two, 2, "STRICT_SPREAD"), 1), (Names{"large 2", "small 2"}));
  EXPECT_EQ(reserved(make_gang_request(two, 3, "STRICT_PACK"), 9), (Names{"large 6"}));
}

}  // namespace
}  // namespace stretto
