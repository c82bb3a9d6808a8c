#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "collectives/analysis/sweeps/cliff.hpp"
#include "collectives/analysis/sweeps/expectation.hpp"
#include "collectives/core/units.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::IsEmpty;

std::vector<Result> sweep(const std::function<double(double bytes)>& time_us,
                          const std::string& layout = "world") {
  std::vector<Result> results;
  for (std::uint64_t bytes = 8; bytes <= kGiB; bytes *= 2) {
    Result result{.key = {.collective = "all_reduce", .bytes = bytes, .layout = layout}};
    const double median_us = time_us(static_cast<double>(bytes));
    result.case_id = case_id(result.key);
    result.time_us.median = median_us;
    result.busbw_gbytes_s = static_cast<double>(bytes) / median_us / 1e3;
    results.push_back(result);
  }
  return results;
}

double ten_gbytes_s(double bytes) { return 5 + bytes / 1e4; }

TEST(Cliffs, NoiseAndTheStepsOfCachesAndProtocolsAreNotReported) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> noise(1, 1.3);
  const auto shared_memory = [&](double bytes) {
    const double latency_us = bytes == 4096 ? 12 : bytes < 4096 ? 0.5 : 3;
    const double gbytes_s = bytes <= 0x1p20 ? 14 : bytes <= 0x1p24 ? 5 : 2;
    return (latency_us + bytes / gbytes_s / 1e3) * noise(random);
  };
  for (int i = 0; i < 200; ++i) ASSERT_THAT(find_cliffs(sweep(shared_memory)), IsEmpty());
}

TEST(Cliffs, CollapseIsOneWarningAtItsWorstSize) {
  const auto findings = find_cliffs(
      sweep([](double bytes) { return ten_gbytes_s(bytes) * std::max(1.0, bytes / 0x1p27); }));
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].severity, Severity::warning);
  EXPECT_EQ(findings[0].case_id, "all_reduce/1073741824/world");
  EXPECT_THAT(findings[0], has_evidence("peak_bytes", 128 * kMiB));
  EXPECT_NEAR(figure(findings[0], "peak_gbytes_s"), 10, 0.01);
  EXPECT_NEAR(figure(findings[0], "measured_gbytes_s"), 1.25, 0.01);
}

TEST(Cliffs, AMessageSlowerThanALargerOneIsReportedUnlessSomeCallsWereFast) {
  auto results = sweep([](double bytes) { return bytes == 1024 ? 400 : ten_gbytes_s(bytes); });
  std::ranges::reverse(results);
  const auto findings = find_cliffs(results);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_THAT(findings[0],
              testing::AllOf(has_evidence("size_bytes", 1024), has_evidence("time_us", 400.0),
                             has_evidence("other_size_bytes", 2048)));

  for (Result& result : results) result.time_us.min = 5;
  EXPECT_THAT(find_cliffs(results), IsEmpty());
}

TEST(Cliffs, SweepsAreNotMixed) {
  auto results = sweep(ten_gbytes_s, "node");
  for (const Result& slow : sweep([](double bytes) { return 100 * ten_gbytes_s(bytes); })) {
    results.push_back(slow);
  }
  results.emplace_back();
  EXPECT_THAT(find_cliffs(results), IsEmpty());
}

TEST(Expectations, AreParsedOrRefused) {
  const Expectation expectation = parse_expectation("All-Reduce@Block:4 = 4.5 GB/s");
  EXPECT_EQ(expectation.required, 4.5);
  EXPECT_TRUE(matches(expectation, {.collective = "all_reduce", .layout = "block:4"}));
  EXPECT_FALSE(matches(expectation, {.collective = "all_reduce", .layout = "world"}));
  EXPECT_FALSE(matches(expectation, {.collective = "reduce", .layout = "block:4"}));
  for (const char* text : {"", "450", "=1", "a@=1", "a@b@c=1", "a=0", "a=1=2", "a=9Gb/s"}) {
    EXPECT_THROW(parse_expectation(text), UsageError) << text;
  }
}

std::vector<Finding> unmet(std::string_view rule, std::span<const Result> results) {
  Report report;
  judge_expectations(report, std::vector{parse_expectation(rule)}, results);
  return std::move(report.findings);
}

TEST(Expectations, HoldForEachTypeAndOp) {
  for (const auto setting : {&CaseKey::dtype, &CaseKey::op}) {
    auto results = sweep(ten_gbytes_s);
    for (Result slow : sweep([](double bytes) { return 2 * ten_gbytes_s(bytes); })) {
      slow.key.*setting = "other";
      results.push_back(slow);
    }
    EXPECT_THAT(unmet("all_reduce=4", results), IsEmpty());
    const auto findings = unmet("all_reduce=8", results);
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_NEAR(figure(findings[0], "measured_gbytes_s"), 5, 0.01);
  }
}

TEST(Expectations, HoldForTheBestSizeOfEachLayout) {
  auto results = sweep(ten_gbytes_s, "node");
  for (const Result& slow : sweep([](double bytes) { return 2 * ten_gbytes_s(bytes); })) {
    results.push_back(slow);
  }
  const auto check = [&](const char* text) { return unmet(text, results); };
  EXPECT_THAT(check("all_reduce@node=9.9"), IsEmpty());
  const auto findings = check("all_reduce=8");
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].severity, Severity::error);
  EXPECT_THAT(findings[0], has_evidence("layout", "world"));
  EXPECT_NEAR(figure(findings[0], "measured_gbytes_s"), 5, 0.01);
  EXPECT_THAT(check("broadcast=1").at(0), has_reason(Reason::expectation_not_measured));
}

}  // namespace
}  // namespace collbench
