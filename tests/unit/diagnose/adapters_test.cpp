#include <gmock/gmock.h>

#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/probe/adapter_names.hpp"
#include "support/findings.hpp"
#include "verdicts.hpp"

namespace collbench::simulation {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

auto has_adapter(const std::optional<std::string>& name) {
  return Field(&Attachment::adapter, name);
}

TEST(Adapters, ARankThatCouldNotSendGetsTheNameOfItsPlace) {
  std::vector<Attachment> ranks{{"a", 0}, {"a", 1}, {"b", 2}, {"b", 3}};
  TrialOutcome trial;
  trial.adapters = {
      {0, {{"mlx5_0", "mlx5_1"}}}, {1, {{"mlx5_2"}}}, {2, {{"mlx5_0"}, {{"mlx5_2", "00ab"}}}}};
  name_adapters(ranks, trial);
  EXPECT_THAT(ranks, ElementsAre(has_adapter("mlx5_0+mlx5_1"), has_adapter("mlx5_2"),
                                 has_adapter("mlx5_0"), has_adapter("mlx5_2")));
  EXPECT_EQ(ranks[3].guid, "00ab");
}

TEST(Adapters, WithoutCountersRanksShareOneOnlyIfTheySlowEachOther) {
  std::vector<Attachment> ranks{{"a", 0}, {"a", 1}};
  name_adapters(ranks, {});
  EXPECT_THAT(ranks, testing::Each(has_adapter(std::nullopt)));
  name_adapters(ranks, {.rails_slow_each_other = true});
  EXPECT_THAT(ranks, testing::Each(has_adapter("shared")));
}

TEST(Adapters, RanksThatShareOneDivideItUnevenlyWithoutAFinding) {
  Report report = verdict_on({.shape = with_rails(kOneSwitch, 2)});
  for (PairMeasurement& row : report.pairs) {
    if (row.rail == *row.from_rank / 2 % 2) scale(row, 1.6);
  }
  judge_pairs(report);
  EXPECT_THAT(report.findings, testing::Not(IsEmpty()));
  for (Attachment& attachment : report.topology->attachments) attachment.adapter = "eth0";
  judge_pairs(report);
  EXPECT_THAT(report.findings, IsEmpty());
}

TEST(Adapters, ASlowOneThatTwoRanksShareIsNamedWithBoth) {
  Report report = verdict_on({.shape = with_rails(kOneSwitch, 4),
                              .faults = {slow_adapter(12, 0.5), slow_adapter(15, 0.5)}});
  report.topology->attachments[15].adapter = "mlx5_0";
  judge_pairs(report);
  EXPECT_THAT(named(report), ElementsAre("slow_rank node0003 #12 #15"));
  EXPECT_THAT(messages(report), testing::HasSubstr("ranks 12, 15 share one adapter"));
}

/// Three hosts, whose GPUs 0-1 and 2-3 have a faster bridge.
Report gpu_pairs(const Tampering& tamper) {
  Report report{.diagnosis = Diagnosis{"full"}, .topology = Topology()};
  for (int rank = 0; rank < 12; ++rank) {
    report.topology->attachments.push_back({"n" + std::to_string(rank / 4), rank});
  }
  const std::vector<Attachment>& ranks = report.topology->attachments;
  Scheduler scheduler(*report.topology, {.inside_hosts = true});
  while (const auto round = scheduler.next(report.pairs)) {
    for (const Pairing& pairing : round->pairings) {
      for (const auto& [from, to] :
           {std::pair(pairing.first, pairing.second), {pairing.second, pairing.first}}) {
        tamper(report.pairs.emplace_back(
            PairMeasurement{.from = ranks[from].host,
                            .to = ranks[to].host,
                            .from_rank = ranks[from].rank,
                            .to_rank = ranks[to].rank,
                            .round = round->number,
                            .retest = round->retest,
                            .test = std::string(kInsideTest),
                            .bandwidth_gbytes_s = from / 2 == to / 2 ? 300 : 50}));
      }
    }
  }
  judge_pairs(report);
  return report;
}

TEST(GpuPairs, AreComparedWithThoseInTheSamePlacesOfOtherHosts) {
  EXPECT_THAT(named(gpu_pairs([](auto&) {})), IsEmpty());
  const Report report = gpu_pairs([](PairMeasurement& row) {
    if (*row.from_rank + *row.to_rank == 13) scale(row, 0.5);
  });
  EXPECT_THAT(named(report), ElementsAre("slow_link n1 n1 #6 #7")) << messages(report);
  EXPECT_THAT(drain(report), ElementsAre("n1"));
}

}  // namespace
}  // namespace collbench::simulation
