#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "in_process_job.hpp"
#include "support/findings.hpp"

namespace collbench {

namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::size_t kLastCaseFloats = 4 * kKiB / sizeof(float);

std::vector<Finding> errors(const Report& report) {
  std::vector<Finding> findings = report.findings;
  std::erase_if(findings, [](const Finding& one) { return one.severity != Severity::error; });
  return findings;
}

auto blames(Reason reason, const std::vector<int>& ranks) {
  return ElementsAre(AllOf(has_reason(reason), testing::Field(&Finding::ranks, ranks)));
}

std::vector<ResultStatus> statuses(const Report& report) {
  std::vector<ResultStatus> all;
  all.reserve(report.results.size());
  for (const Result& result : report.results) all.push_back(result.status);
  return all;
}

BeforeCall in_last_case(const std::function<void(std::span<float>)>& action) {
  return [action](std::span<float> input) {
    if (input.size() == kLastCaseFloats) action(input);
  };
}

using enum ResultStatus;

TEST(Handshake, DescribesEveryRankAndHost) {
  InProcessJob job(3);
  job.ranks[2].setup.settings.host_name = "host1";
  EXPECT_THAT(job.run(), Each(0));
  EXPECT_EQ(job.report().hosts.size(), 2);
  EXPECT_EQ(job.report().ranks.at(2).local_rank, 1);
  EXPECT_TRUE(job.ranks[0].sinks.is_claimed);
  for (const std::size_t rank : {1U, 2U}) {
    EXPECT_FALSE(job.ranks[rank].sinks.is_claimed || job.ranks[rank].sinks.written);
  }
}

TEST(Handshake, NamesTheRankWithAnotherPlanEvenIfItIsRankZero) {
  InProcessJob job(3);
  job.ranks[0].setup.plan["ops"] = "max";
  EXPECT_THAT(job.run(), Each(5));
  EXPECT_THAT(errors(job.report()), blames(Reason::setting_differs, {0}));
  EXPECT_THAT(job.report().results, IsEmpty());
}

TEST(Handshake, NamesTheRankWithAnotherLibrary) {
  InProcessJob job(3);
  job.ranks[1].setup.backend.availability.versions["fake"] = "2";
  EXPECT_THAT(job.run(), Each(5));
  EXPECT_THAT(errors(job.report()), blames(Reason::library_differs, {1}));
}

TEST(Handshake, NamesTheRankWhoseBackendDoesNotOpen) {
  InProcessJob job(3);
  job.ranks[2].library.cannot_open = "no device";
  EXPECT_THAT(job.run(), Each(5));
  EXPECT_THAT(errors(job.report()), blames(Reason::cannot_run, {2}));
  EXPECT_THAT(errors(job.report()), Each(has_evidence("error", "no device")));
}

TEST(Handshake, BadInputOnOneRankIsReportedByRankZeroAndLeavesTheFilesAlone) {
  InProcessJob job(2);
  job.ranks[1].setup.bad_input = "no such config";
  EXPECT_THAT(job.run(), Each(2));
  EXPECT_THAT(job.ranks[0].sinks.told, blames(Reason::bad_input, {1}));
  EXPECT_THAT(job.ranks[1].sinks.told, IsEmpty());
  EXPECT_FALSE(job.ranks[0].sinks.is_claimed || job.ranks[0].sinks.written);
}

TEST(Sampling, MakesTheCallsThatWereAskedForInOneArena) {
  InProcessJob job(2);
  int calls = 0;
  job.ranks[1].library.before_call = in_last_case([&](auto) { ++calls; });
  EXPECT_THAT(job.run(), Each(0));
  EXPECT_EQ(calls, 1 + 1 + 10);  // the first, the warm-up and the timed ones
  EXPECT_THAT(statuses(job.report()), ElementsAre(passed, passed, passed));
  EXPECT_EQ(job.report().results.back().samples, 10);
  EXPECT_EQ(job.report().results.back().checked_calls, 2);
  for (const auto& rank : job.ranks) {
    EXPECT_EQ(rank.library.arenas.size(), 1);
    EXPECT_TRUE(rank.library.finished && !rank.library.aborted);
  }
}

TEST(Sampling, SkipsOnEveryRankWhatDoesNotFitOnOneOrIsNotSupported) {
  InProcessJob job(2);
  job.settings.collectives.push_back(&row_named(all_collectives(), "collective", "broadcast"));
  job.settings.sizes = {{kKiB}, {kMiB}};
  job.ranks[1].library.memory_bytes = kMiB;
  EXPECT_THAT(job.run(), Each(0));
  EXPECT_THAT(statuses(job.report()), ElementsAre(passed, skipped, skipped, skipped));
  EXPECT_EQ(job.report().results[1].reason, "on rank 1, the fake memory is full");
}

TEST(Sampling, BlamesTheRankWhoseDataIsMissingAndListsTheOtherHostsAsAffected) {
  InProcessJob job(3);
  job.ranks[1].library.before_call =
      in_last_case([](std::span<float> input) { std::ranges::fill(input, 0); });
  EXPECT_THAT(job.run(), Each(6));
  EXPECT_THAT(statuses(job.report()), ElementsAre(passed, passed, wrong));
  ASSERT_THAT(errors(job.report()), blames(Reason::contribution_missing, {1}));
  EXPECT_THAT(job.report().findings[0].hosts, ElementsAre("host1"));
  EXPECT_THAT(job.report().findings[0].affected_hosts, ElementsAre("host0", "host2"));
}

TEST(EarlyEnd, AFailedCallKeepsTheRowsAndAbortsEveryBackend) {
  InProcessJob job(3);
  job.ranks[2].library.before_call = in_last_case([](auto) { throw CommunicationError("reset"); });
  EXPECT_THAT(job.run(), Each(4));
  EXPECT_THAT(statuses(job.report()), ElementsAre(passed, passed, failed));
  EXPECT_THAT(errors(job.report()), blames(Reason::call_failed, {}));
  for (const auto& rank : job.ranks) EXPECT_TRUE(rank.library.aborted && !rank.library.finished);
}

TEST(EarlyEnd, AStalledRankIsNamed) {
  InProcessJob job(3);
  for (auto& rank : job.ranks) rank.setup.settings.timeouts.progress = Seconds(1);
  job.ranks[1].library.before_call = in_last_case([&](auto) { job.ranks[1].exited.wait(); });
  EXPECT_THAT(job.run(), Each(4));
  EXPECT_THAT(errors(job.report()), blames(Reason::rank_behind, {1}));
  EXPECT_EQ(job.report().findings[0].case_id, "all_reduce/sum/float32/4096/out/world");
}

TEST(EarlyEnd, WrongDataOutranksTheCrashThatFollowsIt) {
  InProcessJob job(3);
  job.ranks[2].library.before_call =
      in_last_case([calls = std::make_shared<int>()](std::span<float> input) {
        if (++*calls > 1) throw Crash();
        std::ranges::fill(input, 0);
      });
  EXPECT_THAT(job.run(), ElementsAre(6, 6, InProcessJob::kCrashed));
  EXPECT_THAT(errors(job.report()),
              ElementsAre(has_reason(Reason::contribution_missing), has_reason(Reason::rank_died)));
}

TEST(EarlyEnd, TheStandbyRankAloneFinishesTheReportOfARankZeroThatDied) {
  InProcessJob job(3);
  job.ranks[0].library.before_call = in_last_case([](auto) { throw Crash(); });
  job.ranks[1].sinks.leader_report = Report{.results = {{.case_id = "saved", .status = passed}}};
  EXPECT_THAT(job.run(), ElementsAre(InProcessJob::kCrashed, 4, 4));
  EXPECT_THAT(errors(job.report(1)), blames(Reason::rank_died, {0}));
  EXPECT_EQ(job.report(1).results.at(0).case_id, "saved");
  EXPECT_FALSE(job.ranks[2].sinks.written);
}

TEST(EarlyEnd, ASurvivorLeavesAnotherSurvivorsReportAlone) {
  InProcessJob job(2);
  job.ranks[0].library.before_call = in_last_case([](auto) { throw Crash(); });
  job.ranks[1].sinks.leader_report =
      Report{.status = Status::hung, .findings = {make_finding(Reason::rank_died, {}, {0})}};
  EXPECT_THAT(job.run(), ElementsAre(InProcessJob::kCrashed, 4));
  EXPECT_FALSE(job.ranks[1].sinks.written);
  EXPECT_THAT(job.ranks[1].sinks.told, blames(Reason::rank_died, {0}));
}

TEST(EarlyEnd, ASinkThatBlocksDoesNotKeepASignalFromTheReport) {
  InProcessJob job(2);
  job.ranks[0].sinks.on_update = [&](const Report& report) {
    if (report.results.size() < 2 || job.ranks[0].library.aborted) return;
    kill(getpid(), SIGTERM);
    job.ranks[0].exited.wait();
  };
  EXPECT_THAT(job.run(), Each(128 + SIGTERM));
  EXPECT_EQ(job.report().status, Status::incomplete);
  EXPECT_THAT(statuses(job.report()), ElementsAre(passed, passed));
}

}  // namespace

}  // namespace collbench
