#include "collectives/analysis/sweeps/ceiling_checks.hpp"

#include <gmock/gmock.h>

#include "collectives/analysis/sweeps/expectation.hpp"
#include "collectives/analysis/sweeps/plateau.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/drain.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// An all_reduce among eight ranks, under a ceiling of 800 GB/s.
Result at(std::uint64_t bytes, double busbw_gbytes_s) {
  return {.case_id = std::to_string(bytes),
          .key = {.collective = "all_reduce", .bytes = bytes, .layout = "node"},
          .group_size = 8,
          .time_us = {.median = 1.75 * double(bytes) / busbw_gbytes_s / 1e3},
          .busbw_gbytes_s = busbw_gbytes_s,
          .ceiling_gbytes_s = 800};
}

bool reaches_plateau(const std::vector<Result>& results) {
  std::vector<const Result*> sweep;
  sweep.reserve(results.size());
  for (const Result& result : results) sweep.push_back(&result);
  return find_peak(sweep).on_plateau;
}

Report judged(const Expectation& expectation, const std::vector<Result>& results,
              Report report = {}) {
  judge_expectations(report, {&expectation, 1}, results);
  return report;
}

TEST(Plateau, NeedsACallThatLatencyCannotExplain) {
  EXPECT_FALSE(reaches_plateau({at(16 * kMiB, 230), at(64 * kMiB, 390)}));
  EXPECT_TRUE(reaches_plateau({at(64 * kMiB, 390), at(4 * kGiB, 800)}));
  EXPECT_TRUE(reaches_plateau({at(64 * kMiB, 3)}));             // as over TCP
  EXPECT_FALSE(reaches_plateau({at(8, 2e-6), at(kMiB, 0.2)}));  // 7 ms whatever the size
  Result large_ring = at(kGiB, 150);
  large_ring.group_size = 1024;
  EXPECT_FALSE(reaches_plateau({large_ring}));
}

TEST(Ceilings, UnderHalfIsAWarningUnlessAnotherSweepShowsHealthyLinks) {
  const auto sweep = [](const char* collective, double share, bool on_plateau = true) {
    return SweepCeiling{"",          collective, "world",    {100, Bottleneck::network},
                        100 * share, kGiB,       on_plateau, share};
  };
  const auto check = [](std::vector<SweepCeiling> sweeps) {
    return check_ceilings({.ceilings = std::move(sweeps)});
  };
  EXPECT_THAT(
      check({sweep("all_reduce", 0.51), sweep("all_reduce", 0.2), sweep("broadcast", 0.1, false)}),
      IsEmpty());
  const Finding slow = check({sweep("all_reduce", 0.4), sweep("broadcast", 0.3)}).at(0);
  EXPECT_EQ(slow.severity, Severity::warning);
  EXPECT_THAT(message_of(slow), AllOf(HasSubstr("only 40% of its ceiling"),
                                      HasSubstr("below half of the ceiling: broadcast")));
  EXPECT_THAT(advice_of(slow), AllOf(HasSubstr("TCP stream"), HasSubstr("--link-rate")));
  EXPECT_EQ(check({sweep("all_reduce", 0.9), sweep("broadcast", 0.3)}).at(0).severity,
            Severity::note);
}

TEST(Expectations, TakeSharesRatesAndTimes) {
  EXPECT_EQ(parse_expectation("a=400Gbit").required, 50);
  EXPECT_EQ(parse_expectation("a=200 Mbit/s").required, 0.025);
  EXPECT_EQ(parse_expectation("a=90%").required, 0.9);
  EXPECT_DOUBLE_EQ(parse_latency_expectation("a=1.5ms").required, 1500);
  for (const char* text :
       {"a=", "a=%", "a=900%", "a=4G", "a=Gbit", "a=30us", "a=0Gbit", "a=1e308Tbit"}) {
    EXPECT_THROW(parse_expectation(text), UsageError) << text;
  }
  EXPECT_THROW(parse_latency_expectation("a=30"), UsageError);
}

TEST(Expectations, AreListedWhetherMetOrNot) {
  const std::vector results{at(8, 7e-4), at(4 * kGiB, 600)};
  for (const auto& [expectation, measured, met] :
       {std::tuple(parse_expectation("all_reduce=70%"), 75.0, true),
        {parse_expectation("all_reduce=80%"), 75, false},
        {parse_expectation("all_reduce=4Tbit"), 600, true},
        {parse_latency_expectation("all_reduce=30us"), 20, true},
        {parse_latency_expectation("all_reduce=15us"), 20, false}}) {
    const Report report = judged(expectation, results);
    ASSERT_EQ(report.expectations.size(), 1U);
    EXPECT_NEAR(report.expectations[0].measured.value_or(0), measured, 1e-6);
    EXPECT_EQ(report.expectations[0].met, met) << expectation.rule;
    EXPECT_EQ(report.findings.empty(), met);
  }
}

TEST(Expectations, AShareThatCannotBeJudgedDoesNotPass) {
  const Expectation rule = parse_expectation("all_reduce=70%");
  Result result = at(16 * kMiB, 230);
  EXPECT_THAT(judged(rule, {result}).findings,
              ElementsAre(has_reason(Reason::expectation_off_plateau)));
  result.ceiling_gbytes_s.reset();
  EXPECT_THAT(judged(rule, {result}).findings,
              ElementsAre(has_reason(Reason::expectation_lacks_ceiling)));
}

TEST(Expectations, BlameAHostOnlyWhenAnotherMeetsThem) {
  const Report cluster{.ranks = {{0, "a"}, {1, "a"}, {2, "b"}, {3, "b"}},
                       .layouts = {{"node", {{0, 1}, {2, 3}}}}};
  Result result = at(4 * kGiB, 300);
  result.groups = {{0, 2, 1, 700}, {1, 2, 2, 300}};
  EXPECT_THAT(hosts_to_drain(judged(parse_expectation("all_reduce=450"), {result}, cluster)),
              ElementsAre("b"));
  EXPECT_THAT(hosts_to_drain(judged(parse_expectation("all_reduce=4500"), {result}, cluster)),
              IsEmpty());
}

}  // namespace
}  // namespace collbench
