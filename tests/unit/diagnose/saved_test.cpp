#include "collectives/diagnose/blame/saved.hpp"

#include <gmock/gmock.h>

#include "support/findings.hpp"
#include "verdicts.hpp"

namespace collbench::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Report of_one_host(Report report, const std::string& host) {
  for (PairMeasurement& pair : report.pairs) pair.from = pair.to = host;
  for (int rank = 0; rank < 8; ++rank) report.ranks.push_back({.rank = rank, .host = host});
  report.topology.reset();
  return report;
}

TEST(Saved, ADiagnosisGivesTheSameVerdictAndOneHostIsJudgedByRank) {
  Report report = verdict_on({.faults = {slow_host(2, 0.8)}});
  EXPECT_EQ(messages(diagnose_saved({report}, {})), messages(report));
  EXPECT_EQ(diagnose_saved({report}, 0.4).exit_code, 0);
  report.run.source = "bad.json";
  EXPECT_THAT(named(diagnose_saved({verdict_on({}), report}, {})),
              ElementsAre("slow_host node0002"));

  EXPECT_THAT(named(diagnose_saved({of_one_host(report, "solo")}, {})),
              ElementsAre("slow_rank solo #2"));
}

TEST(Saved, EachDiagnosisHasItsOwnSitesAndThreshold) {
  const Report good = verdict_on({});
  const Report bad = verdict_on({.faults = {slow_host(2, 0.8)}});
  const Report hosts = diagnose_saved({of_one_host(good, "a"), of_one_host(bad, "b")}, {});
  EXPECT_THAT(named(hosts), ElementsAre("slow_rank b #2"));
  EXPECT_THAT(drain(hosts), ElementsAre("b"));
  EXPECT_THAT(named(diagnose_saved({hosts}, {})), ElementsAre("slow_rank b #2"));

  const Report days = diagnose_saved({diagnose_saved({good}, 0.5), bad}, {});
  EXPECT_THAT(named(days), ElementsAre("slow_host node0002"));
  EXPECT_THAT(named(diagnose_saved({days}, {})), ElementsAre("slow_host node0002"));
  EXPECT_THAT(named(diagnose_saved({good, diagnose_saved({bad}, 0.5)}, {})), IsEmpty());
}

Report log_of(const std::vector<std::string>& hosts, double gbytes_s,
              std::uint64_t most_bytes = 64) {
  Report log{.status = Status::passed};
  for (const std::string& host : hosts) log.ranks.push_back({.host = host});
  for (std::uint64_t bytes = 1; bytes <= most_bytes; bytes *= 2) {
    log.results.push_back({.key = {.collective = "all_reduce", .bytes = bytes},
                           .status = ResultStatus::passed,
                           .busbw_gbytes_s = gbytes_s * static_cast<double>(bytes)});
  }
  return log;
}

TEST(Saved, OnlySimilarLogsAreComparedAndAFailedTestIsAWarning) {
  Report died = log_of({}, 1, 4);
  died.run.source = "logs/pair_a_d.log";
  died.findings.push_back({.kind = FindingKind::failed_test});
  const Report report = diagnose_saved(
      {log_of({"a", "b"}, 10), log_of({"a", "c"}, 10, 512), log_of({"c", "b"}, 5), died,
       log_of({"b", "d"}, 10), log_of({"c", "d"}, 10), log_of({"d", "e"}, 10, 2),
       log_of({"a", "a", "e", "e"}, 1), log_of({"a", "b", "c"}, 1), log_of({"a", "a"}, 90),
       log_of({"b", "b"}, 90), log_of({"e", "e"}, 60)},
      {});
  EXPECT_THAT(named(report), ElementsAre("slow_host e", "slow_link b c"));
  EXPECT_THAT(named(report, Severity::warning),
              UnorderedElementsAre("failed_test a d", "limited", "limited"));
  EXPECT_THAT(messages(report), HasSubstr("no retests and do not show the direction"));
}

TEST(Saved, ABandwidthThatPrintsAsZeroComesFromItsTime) {
  Report very_slow = log_of({"b", "c"}, 0);
  very_slow.results.back().time_us.mean = 64;
  const Report report =
      diagnose_saved({log_of({"a", "b"}, 1), log_of({"a", "c"}, 1), very_slow}, {});
  EXPECT_THAT(named(report), ElementsAre("slow_link b c"));
  EXPECT_DOUBLE_EQ(report.pairs.back().bandwidth_gbytes_s.value_or(0), 0.001);
}

TEST(Saved, WrongDataAmongManyHostsStillFails) {
  Report log = log_of({"a", "b", "c"}, 1);
  log.findings.push_back({.kind = FindingKind::wrong_data});
  EXPECT_EQ(diagnose_saved({log}, {}).exit_code, 6);
  EXPECT_THAT(named(diagnose_saved({log_of({"a", "b"}, 1), log}, {})), ElementsAre("wrong_data"));
}

TEST(Saved, UnequalSpeedsInsideHostsHideNoSlowHostAndNoiseIsReported) {
  const auto verdict = [](const std::vector<double>& speeds) {
    std::vector<Report> logs;
    logs.reserve(speeds.size());
    for (const double gbytes_s : speeds) {
      logs.push_back(log_of(std::vector(2, "n" + std::to_string(logs.size())), gbytes_s));
    }
    return diagnose_saved(logs, {});
  };
  EXPECT_THAT(drain(verdict({600, 601, 450, 451, 449, 452, 448, 200})), ElementsAre("n7"));
  EXPECT_THAT(drain(verdict({450, 451, 449, 200, 201, 199, 202, 198})),
              ElementsAre("n3", "n4", "n5", "n6", "n7"));
  const Report scattered = verdict({80, 88, 94, 100, 106, 112, 120});
  EXPECT_THAT(drain(scattered), IsEmpty());
  EXPECT_THAT(named(scattered, Severity::warning), ElementsAre("noisy"));
}

TEST(Saved, AHostThatWasShortOfCpuInsideIsNotDrained) {
  Report report{.status = Status::passed, .diagnosis = Diagnosis{"full"}};
  for (const char* host : {"a", "b", "c", "c", "c"}) {
    report.pairs.push_back({.from = host,
                            .to = host,
                            .round = 0,
                            .retest = report.pairs.size() > 2,
                            .bandwidth_gbytes_s = *host == 'c' ? 5 : 10,
                            .samples_us = {100},
                            .cpu_wait_us = 5});
  }
  EXPECT_THAT(drain(diagnose_saved({report}, {})), ElementsAre("c"));
  report.pairs.back().cpu_wait_us = 50;
  EXPECT_THAT(drain(diagnose_saved({report}, {})), IsEmpty());
}

TEST(Saved, HardwareFaultsStillDrainAndOtherNotesAreKept) {
  Report saved = verdict_on({});
  saved.findings = {make_finding(Reason::gpu_ecc_errors, {}, {}, {"node0003"}),
                    make_finding(Reason::pcie_replays, {}, {}, {"node0004"}),
                    make_finding(Reason::gpu_health_unread), make_finding(Reason::pairs_untested)};
  const Report report = diagnose_saved({saved}, {});
  EXPECT_THAT(drain(report), ElementsAre("node0003"));
  EXPECT_THAT(report.findings,
              ElementsAre(has_reason(Reason::gpu_ecc_errors), has_reason(Reason::pcie_replays),
                          has_reason(Reason::gpu_health_unread)));
}

TEST(Saved, NothingMeasuredIsNoPass) {
  EXPECT_THROW(diagnose_saved({log_of({"a", "b", "c"}, 1)}, {}), UsageError);
  Report log = log_of({"a", "b"}, 1);
  log.findings.push_back({.kind = FindingKind::hang});
  EXPECT_EQ(diagnose_saved({log}, {}).exit_code, 5);
  log.findings.push_back({.kind = FindingKind::wrong_data});
  EXPECT_THAT(named(diagnose_saved({log}, {})), ElementsAre("corrupt_link a b"));
}

}  // namespace
}  // namespace collbench::simulation
