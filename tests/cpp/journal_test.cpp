#include <algorithm>

#include "control/working_copy.h"
#include "core/bytes.h"
#include "journal/reader.h"
#include "journal/writer.h"
#include "sim/simulation.h"
#include "support.h"

namespace stretto {
namespace {

// The facts of one trial that reports twice.
std::vector<Entry> short_run() {
  sim::Simulation run = sim::simple_simulation(dict_of({}, {}), 1, {}, 1);
  run.workload.step = [](const sim::StepContext& at) {
    return at.sequence > 2 ? std::nullopt : std::optional(sim::Step{1, Dict{{"loss", 0.5}}, true});
  };
  std::vector<Entry> entries;
  run.observe = [&](const Entry& entry) { entries.push_back(entry); };
  sim::simulate(run);
  return entries;
}

class Journal : public testing::Test {
 protected:
  Journal() {
    make_directories(journal_directory(folder.path));
    JournalWriter writer(location, {});
    for (const Entry& entry : short_run()) {
      writer.append(entry);
      writer.flush();
      ends.push_back(file_size(first).value_or(0));
    }
    whole = read_file(first).value_or("");
  }

  std::size_t count_entries() {
    RunState run;
    end = read_journal(location, [&](Entry&& entry, std::string_view) {
      run.apply(entry);
      return true;
    });
    return run.entry_count();
  }

  void add_segment() {
    count_entries();
    JournalWriter writer(location, end);
    writer.append(short_run().front());
    writer.flush();
  }

  testing::AssertionResult is_refused(std::string_view words) {
    return fails_with(ErrorKind::corrupt, words, [this] { count_entries(); });
  }

  // A new file, because a file system may sync one that is overwritten.
  void put(std::string_view bytes) const {
    remove_tree(first);
    write_file(first, bytes);
  }

  void flip(std::size_t byte) const {
    std::string damaged = whole;
    damaged[byte] = static_cast<char>(static_cast<unsigned char>(damaged[byte]) ^ 0x10U);
    put(damaged);
  }

  TemporaryFolder folder;
  RunLocation location{folder.path, 1};
  std::string first = location.segment_path(1);
  std::string whole;
  // Where each entry ends.
  std::vector<std::size_t> ends;
  JournalEnd end;
};

TEST_F(Journal, CutAtAnyByteItKeepsEveryWholeRecord) {
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    put(whole.substr(0, size));
    const auto kept = static_cast<std::size_t>(std::ranges::upper_bound(ends, size) - ends.begin());
    ASSERT_EQ(count_entries(), kept) << size;
    if (kept > 0) {
      ASSERT_EQ(end.torn_bytes, size - ends[kept - 1]);
    }
  }
}

TEST_F(Journal, ZerosLeftByAPowerCutAreATornTail) {
  put(whole.substr(0, whole.size() - 20) + std::string(4096, '\0'));
  EXPECT_EQ(count_entries(), ends.size() - (whole.ends_with(std::string(20, '\0')) ? 0 : 1));
  EXPECT_GE(end.torn_bytes, 4076);
}

TEST_F(Journal, ARestoreBuildsOnATornTailWithoutTouchingIt) {
  const std::string torn = whole.substr(0, whole.size() - 3);
  put(torn);
  add_segment();
  EXPECT_EQ(count_entries(), ends.size());
  EXPECT_EQ(end.torn_bytes, 0);
  EXPECT_EQ(read_file(first), torn);
  // Not even if the rest of the write turns up later, as it can on a network file system.
  put(whole);
  EXPECT_EQ(count_entries(), ends.size());
}

TEST_F(Journal, DamageToAnyByteBeforeTheLastRecordIsReportedWithItsPlace) {
  for (std::size_t byte = 0; byte < ends[ends.size() - 2]; ++byte) {
    flip(byte);
    const auto record = std::ranges::upper_bound(ends, byte);
    const std::size_t start = record != ends.begin() ? *std::prev(record) : byte / 24 > 0 ? 24 : 0;
    ASSERT_TRUE(is_refused(format("{} is damaged at byte {}:", first, start))) << byte;
  }
}

TEST_F(Journal, LossFromASegmentThatAnotherBuildsOnIsReported) {
  add_segment();
  flip(whole.size() - 1);
  EXPECT_TRUE(is_refused("a later segment builds on"));
  put(whole.substr(0, ends[2]));
  EXPECT_TRUE(is_refused("a later segment builds on"));
  remove_tree(first);
  EXPECT_TRUE(is_refused("is missing"));
}

TEST_F(Journal, TheAdviceForDamageWorks) {
  flip(ends[3] + 15);
  ASSERT_TRUE(is_refused(format("truncate -s {}`", ends[3])));
  put(whole.substr(0, ends[3]));
  EXPECT_EQ(count_entries(), 4);
}

TEST_F(Journal, ANewerFormatIsRefused) {
  write_raw(whole, 8, kJournalVersion + 1);
  write_raw(whole, 20, crc32c(whole.substr(0, 20)));
  put(whole);
  EXPECT_TRUE(is_refused("newer release"));
  EXPECT_EQ(read_file(first), whole);
}

TEST_F(Journal, AWholeRecordThatCannotFollowIsDamage) {
  const TrialId trial{};
  const std::vector<std::pair<Fact, std::string>> cases = {
      {Reported{trial, {.sequence = 3}}, "not running"},
      {StatusChanged{TrialId{1}}, "unknown trial"},
      {AttemptPlaced{trial}, "from TERMINATED to RUNNING"},
      {CheckpointRemoved{trial, 2}, "unknown checkpoint"},
      {TrialCreated{.trial = TrialId{1}, .directory = "../elsewhere"}, "outside the run"},
  };
  for (const auto& [fact, words] : cases) {
    std::string bytes = whole;
    append_entry(bytes, {0, fact});
    put(bytes);
    EXPECT_TRUE(is_refused(words));
  }
}

TEST(WorkingCopy, AMarkThatCannotBeRemovedIsAnError) {
  const TemporaryFolder folder;
  set_ahead(folder.path, true);
  set_ahead(folder.path, false);
  EXPECT_TRUE(list_directory(journal_directory(folder.path)).empty());
  EXPECT_TRUE(fails_with(ErrorKind::storage, "remove",
                         [&] { set_ahead(folder.path + "/" + std::string(300, 'x'), false); }));
}

}  // namespace
}  // namespace stretto
