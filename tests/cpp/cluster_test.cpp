#include <gtest/gtest.h>

#include "core/error.h"
#include "fleet/reservation.h"
#include "fleet/slurm_job.h"
#include "os/tls.h"
#include "wire/file_sender.h"
#include "wire/framing.h"

namespace stretto {
namespace {

using Names = std::vector<std::string>;

using Role = TlsSession::Role;

struct Conversation {
  // All that each side has sent.
  std::string up;
  std::string down;
  std::optional<std::string> clients_release;
  std::optional<std::string> servers_release;
};

// The bytes arrive one at a time.
Conversation shake(TlsSession& server, TlsSession& client) {
  Conversation said;
  client.shake_hands("", said.up);
  for (std::size_t up = 0, down = 0; up < said.up.size() || down < said.down.size();) {
    if (up < said.up.size())
      said.clients_release = server.shake_hands(said.up.substr(up++, 1), said.down);
    if (down < said.down.size())
      said.servers_release = client.shake_hands(said.down.substr(down++, 1), said.up);
  }
  return said;
}

TEST(Tls, EachSideLearnsTheOthersRelease) {
  TlsSession server(Role::server, "secret", "1.0");
  TlsSession client(Role::client, "secret", "2.0");
  const Conversation said = shake(server, client);
  EXPECT_EQ(said.clients_release, "2.0");
  EXPECT_EQ(said.servers_release, "1.0");
}

TEST(Tls, AWrongSecretAndAReplayAreRefused) {
  for (const char* secret : {"wrong", ""}) {
    TlsSession server(Role::server, "secret");
    TlsSession client(Role::client, secret);
    EXPECT_THROW(shake(server, client), Error);
  }
  TlsSession server(Role::server, "secret");
  TlsSession client(Role::client, "secret");
  std::string answer;
  EXPECT_THROW(TlsSession(Role::server, "secret").shake_hands(shake(server, client).up, answer),
               Error);
}

TEST(Tls, TheKeysComeFromAFreshExchange) {
  TlsSession server(Role::server, "secret");
  TlsSession client(Role::client, "secret");
  const std::string said = shake(server, client).down;
  // The ServerHello's extensions are a type and a length each. They follow 49 fixed bytes and
  // the session's id, whose length is byte 43.
  const auto number = [&](std::size_t at) {
    return std::size_t{static_cast<std::uint8_t>(said.at(at))} * 256 +
           static_cast<std::uint8_t>(said.at(at + 1));
  };
  std::set<std::size_t> types;
  for (std::size_t at = 49 + number(42) % 256; at < 5 + number(3); at += 4 + number(at + 2))
    types.insert(number(at));
  // pre_shared_key, supported_versions and key_share.
  EXPECT_EQ(types, (std::set<std::size_t>{41, 43, 51}));
}

TEST(Tls, RecordsCannotBeChangedOrRepeated) {
  for (std::size_t changed = 0; changed < 3; ++changed) {
    TlsSession server(Role::server, "secret");
    TlsSession client(Role::client, "secret");
    shake(server, client);
    const std::string plain(100000, 'x');
    std::string records;
    std::string received;
    server.encrypt(plain, records);
    EXPECT_TRUE(client.decrypt(records, received));
    EXPECT_EQ(received, plain);
    if (changed > 0) {
      records.clear();
      server.encrypt("more", records);
      ++(changed == 1 ? records[5] : records.back());
    }
    EXPECT_FALSE(client.decrypt(records, received));
    EXPECT_EQ(received, plain);
  }
}

TEST(Framing, AMessageThatIsTooLongIsRefusedAtOnce) {
  std::string_view bytes = "\xff\xff\xff\x7f";
  EXPECT_THROW(take_message(bytes), Error);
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

TEST(Reservation, TheAutoscalerIsAskedForWhatIsLackingInSteps) {
  const NamedQuantities two = {{"CPU", 2}};
  const auto asked = [](double cpus_held, const Request& request, std::uint64_t trials) {
    return requests_for_autoscaler({node_with("held", {{"CPU", cpus_held}})}, {request, trials});
  };
  EXPECT_EQ(asked(6, make_request(two), 3).size(), 0U);
  EXPECT_EQ(asked(6, make_request(two), 5), std::vector(2, make_request(two)));
  EXPECT_EQ(asked(6, make_request(two), 500).size(), 8U);
  EXPECT_EQ(asked(60, make_request(two), 500).size(), 30U);
  EXPECT_EQ(asked(2, make_gang_request(two, 20), 1), std::vector(19, make_request(two)));
  EXPECT_EQ(asked(2, make_gang_request(two, 3, "STRICT_PACK"), 1),
            std::vector(1, make_request({{"CPU", 6}})));
}

}  // namespace
}  // namespace stretto
