#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "collectives/core/statistics.hpp"
#include "collectives/measure/result_builder.hpp"
#include "collectives/measure/sampling_policy.hpp"
#include "collectives/measure/soak.hpp"
#include "collectives/measure/time_statistics.hpp"
#include "collectives/workloads/collectives.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;

std::vector<double> one_to(std::size_t last) {
  std::vector<double> values(last);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(Statistics, TheIntervalComesFromTheTabulatedOrderStatistics) {
  EXPECT_FALSE(summarise(one_to(5)).ci_low);
  EXPECT_EQ(summarise(one_to(10)).ci_low, 2);
  EXPECT_EQ(summarise(one_to(10)).ci_high, 9);
  EXPECT_EQ(summarise(one_to(100)).ci_low, 40);
  EXPECT_EQ(summarise(one_to(100)).ci_high, 61);
  EXPECT_NEAR(summarise(one_to(10000)).ci_low.value_or(0), 4902, 1);
}

TEST(Statistics, TailsNeedEnoughSamples) {
  EXPECT_FALSE(summarise(one_to(19)).p95);
  EXPECT_TRUE(summarise(one_to(20)).p95);
  EXPECT_FALSE(summarise(one_to(99)).p99);
  EXPECT_EQ(summarise(one_to(101)).p99, 100);
  EXPECT_FALSE(summarise({}).median);
}

RC_GTEST_PROP(Statistics, TheChecksThatDoNotSortAgreeWithTheSummary,
              (const std::vector<std::uint8_t>& extra_us, std::uint8_t per_mille)) {
  std::vector<double> samples_us{1000};
  for (const std::uint8_t extra : extra_us) samples_us.push_back(900 + extra);
  const TimeStatistics summary = summarise(samples_us);
  const double median = median_of(samples_us);
  RC_ASSERT(median == summary.median.value_or(0));
  const double precision = per_mille / 4000.0;
  const double farthest =
      std::max(median - summary.ci_low.value_or(0), summary.ci_high.value_or(0) - median);
  RC_ASSERT(is_precise(samples_us, median, precision) == (farthest <= precision * median));
}

struct Totals {
  std::uint64_t warm_ups = 0, samples = 0, timed_calls = 0, fewest_in_a_round = UINT64_MAX;
};

Totals follow(const Method& method, double call_us, bool precise) {
  SamplingPolicy policy(method, false, false);
  Totals totals;
  for (Instruction instruction{Instruction::Kind::first_call};
       instruction.kind != Instruction::Kind::stop;) {
    const std::uint64_t calls = instruction.samples * instruction.calls;
    if (instruction.kind == Instruction::Kind::warm_up) totals.warm_ups += calls;
    if (instruction.kind == Instruction::Kind::sample) {
      totals.samples += instruction.samples;
      totals.timed_calls += calls;
      totals.fewest_in_a_round = std::min(totals.fewest_in_a_round, calls);
    }
    instruction = policy.next(
        instruction, {call_us, Microseconds(call_us * double(calls)), totals.samples, precise});
  }
  return totals;
}

TEST(SamplingPolicy, TakesTenSamplesHoweverSlowOrSteadyTheCall) {
  EXPECT_EQ(follow({}, 1e6, false).samples, 10);
  EXPECT_EQ(follow({}, 1, true).samples, 10);
  EXPECT_GE(follow({}, 1e6, false).warm_ups, 1);
}

TEST(SamplingPolicy, WarmsUpInOneRoundWhenTheFirstCallWasTypical) {
  const Method method{.budget = std::chrono::milliseconds(30)};
  SamplingPolicy policy(method, false, false);
  const Instruction warm_up = policy.next({Instruction::Kind::first_call}, {.call_us = 10});
  EXPECT_EQ(warm_up.calls, 60);
  EXPECT_EQ(policy.next(warm_up, {.call_us = 6}).kind, Instruction::Kind::sample);
  EXPECT_EQ(policy.next(warm_up, {.call_us = 1}).calls, 600);
}

TEST(SamplingPolicy, SpendsTheBudgetOnANoisyCase) {
  const Totals totals = follow({.budget = Seconds(1)}, 7000, false);
  EXPECT_NEAR(double(totals.timed_calls) * 7e-3, 1, 0.015);
  EXPECT_GE(totals.fewest_in_a_round, 2);
}

TEST(SamplingPolicy, ExactCountsAreExact) {
  for (const std::uint64_t calls : {1U, 7U, 20U, 1000U, 1009U, 2001U}) {
    for (const Timing timing : {Timing::pipelined, Timing::isolated}) {
      const Totals totals = follow({.timing = timing, .iterations = calls, .warmup = 3}, 5, true);
      EXPECT_EQ(totals.timed_calls, calls);
      EXPECT_EQ(totals.warm_ups, 3);
      EXPECT_GE(totals.samples, std::min<std::uint64_t>(calls, 10));
      EXPECT_GE(totals.fewest_in_a_round, std::min<std::uint64_t>(calls, 2));
    }
  }
}

TEST(ResultBuilder, ASampleIsTheSlowestRanksAndAResultIsTheSlowestGroups) {
  const Collective collective = all_reduce_collective();
  const Case the_case{&collective, ReduceOp::sum, DataType::float32, 8000};
  const Layout layout{"block:2", {{0, 1}, {2, 3}}};
  const Method method{.iterations = 3};
  ResultBuilder builder(the_case, layout, method, {});
  builder.set_support({Support::Level::emulated, "by hand"});
  SamplingPolicy::State state;
  const Instruction done{Instruction::Kind::sample, 3, 2};
  builder.add(done, 0, {{2000, 2000, 2000}, 2});
  builder.add(done, 1, {{4000, 2000, 4000}, 2});
  builder.add(done, 2, {{8000, 2000, 20000}, 2});
  builder.add(done, 3, {{2000, 6000, 2000}, 2});
  builder.add(done, 4, {{90000, 90000, 90000}, 2});  // in no group
  builder.end_round(done, state);
  const Result result = builder.measurement().result;
  EXPECT_EQ(result.groups.at(0).median_us, 2);
  EXPECT_EQ(result.time_us.median, 4);
  EXPECT_EQ(result.time_us.min, 3);
  EXPECT_EQ(result.busbw_gbytes_s, 2);
  EXPECT_EQ(result.support, "emulated");
  EXPECT_EQ(result.rank_means_us.value_or(RankMeans()).fastest, 1);
  EXPECT_EQ(result.rank_means_us.value_or(RankMeans()).slowest, 5);
}

TEST(Readings, AllThatBlameAndNumericsNeedArrives) {
  Readings sent{.samples_ns = {300'001, 299'999}, .calls_per_sample = 700, .checked_calls = 1};
  sent.inspection = {.call = 3, .output_is_shared = true};
  EXPECT_EQ(to_compact(sent).size(), 19);

  sent.inspection = {.wrong_elements = 2,
                     .first_index = 9,
                     .place = "the input",
                     .expected = "1",
                     .actual = "2",
                     .explanations = {{Cause::substituted, 1}},
                     .numerics = Numerics{.max_abs_error = 0.1},
                     .digest = UINT64_MAX};
  const auto received = from_compact<Readings>(to_compact(sent));
  const auto content = [](const Readings& readings) {
    const Inspection seen = readings.inspection.value_or(Inspection());
    return std::tuple(readings.samples_ns, readings.calls_per_sample, seen.wrong_elements,
                      seen.first_index, seen.place, seen.expected, seen.actual, seen.explanations,
                      seen.numerics.value_or(Numerics()).max_abs_error, seen.digest);
  };
  EXPECT_TRUE(content(received) == content(sent));
}

Measurement pass_at(double time_us, bool wrong = false) {
  Measurement pass{
      {.case_id = "case", .status = wrong ? ResultStatus::wrong : ResultStatus::passed}};
  pass.samples_us.assign(10, time_us);
  pass.result.samples = 10;
  pass.result.time_us = summarise(pass.samples_us);
  if (wrong) pass.findings.push_back({.kind = FindingKind::wrong_data, .at = "noon"});
  return pass;
}

TEST(Soak, FoldsPassesIntoOneRowAndDatesFaultsAndSlowPeriods) {
  Soak soak;
  Report report;
  for (int pass = 0; pass < 5000; ++pass) {
    const bool slow = pass == 50 || (pass >= 100 && pass < 105);
    soak.add(report, 0, pass_at(slow ? 30 : 10, pass == 1000 || pass == 2000));
  }
  ASSERT_EQ(report.results.size(), 1);
  EXPECT_EQ(report.results[0].samples, 50000);
  EXPECT_EQ(report.results[0].time_us.median, 10);
  EXPECT_EQ(report.results[0].time_us.max, 30);
  EXPECT_EQ(report.results[0].status, ResultStatus::wrong);
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_THAT(report.findings[0],
              testing::AllOf(has_evidence("case_count", 5), has_evidence("slowdown", 3.0)));
  EXPECT_THAT(report.findings[1],
              testing::AllOf(has_evidence("times_seen", 2), has_evidence("passes", 2001)));
  EXPECT_EQ(report.findings[1].at, "noon");
}

TEST(Soak, ASecondSuspectGetsAFindingOfItsOwn) {
  Soak soak;
  Report report;
  for (const int suspect : {1, 3, 1}) {
    Measurement pass = pass_at(10, true);
    pass.findings[0].ranks = {suspect};
    soak.add(report, 0, pass);
  }
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_THAT(report.findings[1].ranks, ElementsAre(3));
}

}  // namespace
}  // namespace collbench
