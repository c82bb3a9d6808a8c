#include <gmock/gmock.h>

#include "line_width.hpp"
#include "reporters/formats.hpp"
#include "sample_fabric.hpp"
#include "sample_reports.hpp"

namespace collbench {
namespace {

using samples::healthy;
using samples::measured;
using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string summary(const Report& report) { return format_named("summary").render(report); }

void expect_one_screen(const std::string& text) {
  EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
  EXPECT_THAT(text, EndsWith("\n"));
  expect_lines_fit(text, 80);
}

Result renamed(Result result, const std::string& collective, const std::string& layout, int ranks) {
  result.key.collective = collective;
  result.key.layout = layout;
  result.group_size = ranks;
  result.case_id = case_id(result.key);
  return result;
}

/// 512 hosts of 8 ranks, with 16 collectives in 2 ops on 3 layouts.
Report large_run() {
  Report report{.run = {.command = "run", .backend = "nccl", .world_size = 4096}};
  for (int rank = 0; rank < 4096; ++rank) {
    report.ranks.push_back({.rank = rank, .host = fmt::format("gpu-node-{:03}", rank / 8)});
  }
  std::vector<std::string> collectives{"all_reduce", "all_gather", "reduce_scatter", "all_to_all"};
  while (collectives.size() < 16) {
    collectives.push_back(fmt::format("other_{}", collectives.size()));
  }
  for (const auto& [layout, ranks] : {std::pair("world", 4096), {"node", 8}, {"rail", 512}}) {
    for (const std::string& collective : collectives) {
      for (const char* op : {"sum", "max"}) {
        for (const std::uint64_t bytes : {8U, 1U << 30}) {
          report.results.push_back(renamed(measured(bytes, 5e3, op), collective, layout, ranks));
        }
      }
    }
  }
  set_status(report);
  return report;
}

TEST(Summary, GivesEachSweepOneLine) {
  Report report = healthy();
  report.results.push_back(measured(1048572, 150e3, "max"));
  report.ceilings = {
      {.sweep_id = sweep_id(report.results[0].key), .on_plateau = true, .share = 0.8}};
  EXPECT_EQ(summary(report),
            "collbench run: mpi, 2 ranks on 2 hosts, 2026-01-31T09:00:00Z\n"
            "\n"
            "Results for 8 B to 1 MiB\n"
            "  collective      groups  min latency  peak busbw  of ceiling  status\n"
            "  all_reduce sum  world          2 us   5.24 GB/s         80%  passed\n"
            "  all_reduce max  world        150 ms   6.99 MB/s           -  passed\n"
            "\n"
            "PASSED: 3 cases passed; mpi backend\n");
}

TEST(Summary, KeepsASweepInAGraphApart) {
  Report report = healthy();
  report.results.push_back(measured(8, 1));
  report.results.back().key.graph = true;
  EXPECT_THAT(summary(report), AllOf(ContainsRegex("all_reduce +world +2 us"),
                                     ContainsRegex("all_reduce graph +world +1 us")));
}

TEST(Summary, ShowsNoBandwidthForGroupsOfOneRank) {
  Report report = healthy();
  for (const char* collective : {"broadcast", "gather"}) {
    for (const std::uint64_t bytes : {8U, 1U << 20}) {
      report.results.push_back(renamed(measured(bytes, 0.004), collective, "halves", 1));
      report.results.back().busbw_gbytes_s.reset();
    }
  }
  report.conclusions.sweeps = {{sweep_id(report.results.back().key), 0.004, 262144}};
  EXPECT_THAT(summary(report), ContainsRegex("2 collectives +halves \\(1\\) +- +- +passed"));
  EXPECT_THAT(format_named("console").render(report), HasSubstr("262144.000"));
  for (const char* format : {"summary", "markdown", "html"}) {
    EXPECT_THAT(format_named(format).render(report), Not(HasSubstr("262144"))) << format;
  }
}

TEST(Summary, KeepsEveryLayoutOfALargeRunOnOneScreen) {
  const std::string text = summary(large_run());
  expect_one_screen(text);
  EXPECT_THAT(text, AllOf(ContainsRegex("all_to_all +rail \\(512\\) +5 ms +215 GB/s"),
                          ContainsRegex("12 others +node \\(8\\) +- +- +passed")));
}

TEST(Summary, AlwaysShowsAFailingCase) {
  Report report = large_run();
  report.results.back().status = ResultStatus::hung;
  set_status(report);
  const std::string text = summary(report);
  expect_one_screen(text);
  EXPECT_THAT(text, AllOf(ContainsRegex("other_15 +rail .* 1/4 HUNG"),
                          HasSubstr("1 case hung: " + report.results.back().case_id)));
}

TEST(Summary, CountsAsManyFailedCasesAsTheVerdict) {
  Report report = healthy();
  for (Result& result : report.results) result.status = ResultStatus::wrong;
  report.findings = {make_finding(Reason::log_wrong_data, {{"case_count", 2}})};
  report.findings[0].case_id = report.results[0].case_id;
  set_status(report);
  EXPECT_THAT(summary(report),
              AllOf(HasSubstr("\n2 cases wrong: "), HasSubstr("WRONG DATA: 2 cases wrong;")));
}

TEST(Summary, StaysOneScreenWhenEverythingFails) {
  Report report = large_run();
  for (int rank = 0; Result & result : report.results) {
    result.status = ResultStatus::wrong;
    report.findings.push_back(
        make_finding(Reason::bit_flip, {}, {rank}, {report.ranks.at(std::size_t(rank)).host}));
    report.findings.back().case_id = result.case_id;
    rank += 16;
  }
  set_status(report);
  const std::string text = summary(report);
  expect_one_screen(text);
  EXPECT_THAT(text, AllOf(HasSubstr("rank 0 on gpu-node-000 is probably faulty"),
                          HasSubstr("more findings"), HasSubstr("192 errors")));
}

TEST(Summary, ShortensTheExampleOfAWrongCase) {
  Report report = large_run();
  report.results.back().status = ResultStatus::wrong;
  Finding finding{.kind = FindingKind::wrong_data, .ranks = {1}, .message = "seen by"};
  finding.case_id = report.results.back().case_id;
  for (int rank = 0; rank < 4096; rank += 2) finding.message += fmt::format(" {},", rank);
  report.findings = {finding};
  set_status(report);
  expect_one_screen(summary(report));
}

TEST(Summary, FitsEveryKindOfReport) {
  const Report report = samples::full(std::string(30, 'x'));
  expect_one_screen(summary(report));
  expect_one_screen(format_named("summary").render_all(std::vector(100, report)));
  expect_one_screen(for_acceptance(&format_named("summary"))->render(large_run()));
}

TEST(Summary, EndsADiagnosisWithTheHostsToDrain) {
  Report report{.findings = {{.kind = FindingKind::slow_host, .hosts = {"n3"}, .message = "slow"}},
                .pairs = {{.from = "n1", .to = "n2", .bandwidth_gbytes_s = 10},
                          {.from = "n2", .to = "n1", .bandwidth_gbytes_s = 10},
                          {.from = "n3", .to = "n1", .bandwidth_gbytes_s = 0.02}},
                .diagnosis = Diagnosis{.pairs_tested = 2, .pairs_possible = 3, .drain = {"n3"}}};
  set_status(report);
  EXPECT_THAT(summary(report),
              AllOf(HasSubstr("is 10 GB/s. The lowest is 20 MB/s, from n3 to n1."),
                    EndsWith("Hosts to drain: n3\n"
                             "TOO SLOW: 2 of 3 pairs tested; 1 error; exit code 3\n")));
}

TEST(Summary, FitsADiagnosisOf512HostsWithManyFaults) {
  Report report = samples::diagnosed_fabric({512, 1, 16});
  Finding scattered = make_finding(Reason::cpus_shared, {{"rank_count", 8}, {"cpu_count", 1}});
  scattered.severity = Severity::error;
  for (int host = 1; host <= 512; host += 2) {
    const std::string name = fmt::format("n{}", host);
    report.findings.push_back(
        make_finding(Reason::host_slow, {{"measured_gbytes_s", 0.01 * host}}, {}, {name}));
    report.diagnosis.value().drain.push_back(name);
    scattered.ranks.push_back(host);
    scattered.hosts.push_back(name);
  }
  report.findings.insert(report.findings.begin(), scattered);
  set_status(report);
  const std::string text = summary(report);
  expect_one_screen(text);
  EXPECT_THAT(text, AllOf(HasSubstr("slow_host"), HasSubstr("Hosts to drain: n1, n3,")));
}

TEST(Verdict, DoesNotSayPassedOfARunThatFailed) {
  Report report = healthy();
  report.expectations = {{.unit = "GB/s", .required = 9, .measured = 5}};
  report.findings = {{.kind = FindingKind::below_expectation}};
  set_status(report);
  EXPECT_THAT(summary(report),
              HasSubstr("TOO SLOW: 1 of 1 expectation not met; 2 cases with correct data;"));
  report.findings = {{.kind = FindingKind::lost_rank}};
  set_status(report);
  EXPECT_THAT(summary(report), HasSubstr("HUNG: 2 cases completed;"));
}

TEST(Verdict, SaysWhenNoDataWasChecked) {
  Report report = healthy();
  for (Result& result : report.results) result.status = ResultStatus::unchecked;
  EXPECT_THAT(summary(report), HasSubstr("PASSED: 2 cases timed, data not checked;"));
}

TEST(Algorithms, TheFastestIsMarkedWhenItsGainIsNotClear) {
  Report report = healthy();
  TunedCase tuned{.sweep_id = "all_reduce", .bytes = 8};
  tuned.candidates = {{.algorithm = "default", .time_us = 31},
                      {.algorithm = "ring", .time_us = 30}};
  report.tuning.emplace().cases = {tuned};
  EXPECT_THAT(format_named("html").render(report), HasSubstr("not clearly faster"));
  report.tuning->cases[0].candidates[1].time_us = 32;
  EXPECT_THAT(format_named("html").render(report), Not(HasSubstr("not clearly faster")));
}

TEST(Units, ABandwidthThatALogRoundedToZeroIsShownAsSmall) {
  Report report = healthy();
  report.results[0].algbw_gbytes_s = report.results[0].busbw_gbytes_s = 0;
  EXPECT_THAT(format_named("html").render(report),
              AllOf(HasSubstr(">&#60;10 MB/s<"), Not(HasSubstr(">0 GB/s</td>"))));
}

TEST(Units, AChartsAxisReachesTheSizeThatWasAskedFor) {
  Report report = healthy();
  report.results = {measured(1020, 25), measured(4092, 50), measured(16380, 90)};
  EXPECT_THAT(format_named("html").render(report), HasSubstr(">16 KiB</text>"));
}

TEST(Strategies, NoneIsCalledBestWhenTheirIntervalsOverlap) {
  const auto with_flat_at = [](double time_us) {
    Report report = healthy();
    report.results = {measured(64, 100), measured(64, time_us)};
    for (Result& result : report.results) result.key.collective = "grad_sync";
    report.results[0].key.strategy = "per_tensor";
    report.results[1].key.strategy = "flat";
    const StrategyTime flat{"flat", {}, time_us};
    report.conclusions.patterns = {{.pattern_id = "grad_sync/sum/float32/64/out/world",
                                    .strategies = {{"per_tensor", {}, 100}, flat},
                                    .best = flat,
                                    .baseline = "per_tensor",
                                    .speedup = 100 / time_us}};
    return report;
  };
  for (const char* name : {"console", "markdown", "html"}) {
    const Format& format = format_named(name);
    EXPECT_THAT(format.render(with_flat_at(50)), HasSubstr("The best is flat, 2.00 times"));
    EXPECT_THAT(format.render(with_flat_at(98)),
                AllOf(HasSubstr("No strategy is clearly the fastest"), Not(HasSubstr("The best"))));
  }
  EXPECT_THAT(summary(with_flat_at(98)), HasSubstr("tie: flat, per_tensor"));
}

TEST(Units, AreScaledForPeopleAndFixedInTheConsole) {
  Report report = healthy();
  report.results = {measured(1020, 900), measured(1048572, 149935.59)};
  EXPECT_THAT(format_named("console").render(report),
              ContainsRegex("1048572 B +149935.59 .* 0.007"));
  for (const char* name : {"markdown", "html"}) {
    EXPECT_THAT(format_named(name).render(report),
                AllOf(HasSubstr("1 KiB"), HasSubstr("1 MiB"), HasSubstr("150 ms"),
                      HasSubstr("6.99 MB/s"), Not(HasSubstr("1048572 B"))));
  }
  EXPECT_THAT(format_named("html").render(report),
              AllOf(HasSubstr(">10 ms</text>"), HasSubstr(">4 MB/s</text>")));
  report.results = {measured(1020, 1), measured(1024, 1)};
  EXPECT_THAT(format_named("markdown").render(report), HasSubstr("| 1020 B |"));
}

TEST(Console, FitsItsResultsIn80Columns) {
  Report report = healthy();
  report.results.push_back(measured(16777212, 25e3));
  report.results.push_back(measured(1 << 25, 1));
  report.results.back().status = ResultStatus::skipped;
  expect_one_screen(format_named("console").render(report));
}

TEST(Colour, ChangesNothingButTheColour) {
  const Report report = samples::full("text");
  for (const char* name : {"console", "summary"}) {
    std::string text = format_named(name).render_in_colour({&report, 1});
    EXPECT_THAT(text, HasSubstr("\033[1;31merror: slow_link\033[0m"));
    for (auto at = text.find('\033'); at != text.npos; at = text.find('\033')) {
      text.erase(at, text.find('m', at) + 1 - at);
    }
    EXPECT_EQ(text, format_named(name).render(report));
  }
}

}  // namespace
}  // namespace collbench
