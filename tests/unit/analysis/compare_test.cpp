#include "collectives/analysis/history/compare.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "collectives/analysis/history/merge.hpp"
#include "collectives/analysis/history/noise.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A launch whose case i has the size i + 1.
Report launch(const std::vector<double>& times_us, const std::string& source = "run.json") {
  Report report{.run = {.world_size = 4, .source = source}};
  for (const double time : times_us) {
    const CaseKey key{.collective = "broadcast", .bytes = report.results.size() + 1};
    report.results.push_back({.case_id = case_id(key),
                              .key = key,
                              .group_size = 4,
                              .status = ResultStatus::passed,
                              .timing = "pipelined",
                              .time_us = {.median = time}});
  }
  set_status(report);
  return report;
}

Report compared(const Report& fresh, const std::vector<Report>& baselines, double threshold = 0.1) {
  return compare_launches({&fresh, 1}, {baselines, threshold});
}

Comparison comparison_of(const Report& report) { return report.comparison.value_or(Comparison()); }

struct Machine {
  std::size_t cases = 500;
  int baselines = 5;
  double case_noise = 0.03;
  double launch_noise = 0;
  std::size_t noisy_cases = 0;  // the last ones, with five times the noise
};

struct Rates {
  double false_alarms = 0;
  double caught = 0;
};

/// Each trial compares an unchanged launch, and then that launch with its first case 30% slower.
Rates simulate(const Machine& machine, int trials) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  const auto run = [&] {
    const double whole = machine.launch_noise * normal(random);
    std::vector<double> times(machine.cases);
    for (std::size_t i = 0; i < times.size(); ++i) {
      const double noise = machine.case_noise * (i + machine.noisy_cases >= times.size() ? 5 : 1);
      times[i] = static_cast<double>(10 + i) * std::exp(whole + noise * normal(random));
    }
    return launch(times);
  };
  Rates rates;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<Report> baselines(static_cast<std::size_t>(machine.baselines));
    std::ranges::generate(baselines, run);
    Report fresh = run();
    rates.false_alarms += compared(fresh, baselines).exit_code != 0 ? 1.0 / trials : 0;
    fresh.results[0].time_us.median = 1.3 * fresh.results[0].time_us.median.value_or(0);
    for (const CaseComparison& one : comparison_of(compared(fresh, baselines)).cases) {
      const bool hit =
          one.case_id == fresh.results[0].case_id && one.verdict == CaseVerdict::regressed;
      rates.caught += hit ? 1.0 / trials : 0;
    }
  }
  fmt::print("false alarms {:.1f}%, caught {:.1f}%\n", 100 * rates.false_alarms,
             100 * rates.caught);
  return rates;
}

TEST(CompareSimulation, FiveBaselinesOf500Cases) {
  const Rates rates = simulate({}, 300);
  EXPECT_LT(rates.false_alarms, 0.05);
  EXPECT_GE(rates.caught, 0.95);
}

TEST(CompareSimulation, NoisyCasesRaiseFewAlarmsAndHideFewRegressions) {
  const Rates rates = simulate({.cases = 100, .noisy_cases = 10}, 300);
  EXPECT_LT(rates.false_alarms, 0.05);
  EXPECT_GE(rates.caught, 0.6);
}

TEST(CompareSimulation, WholeLaunchesThatDifferAreNoRegression) {
  EXPECT_LT(simulate({.cases = 50, .launch_noise = 0.3}, 300).false_alarms, 0.05);
}

TEST(CompareSimulation, FewCasesOrBaselinesRaiseFewFalseAlarms) {
  EXPECT_LT(simulate({.cases = 1, .case_noise = 0.1}, 300).false_alarms, 0.05);
  EXPECT_LT(simulate({.cases = 3, .case_noise = 0.1}, 300).false_alarms, 0.05);
  EXPECT_LT(simulate({.cases = 50, .baselines = 2}, 300).false_alarms, 0.05);
  EXPECT_LT(simulate({.cases = 50, .baselines = 3, .launch_noise = 0.3}, 300).false_alarms, 0.05);
  const Rates lone = simulate({.cases = 100, .baselines = 1}, 300);
  EXPECT_LT(lone.false_alarms, 0.05);
  EXPECT_GE(lone.caught, 0.9);
}

TEST(Noise, ALoneQuantityGetsAboutStudentsT) {
  const Scatter scatter{.sum_of_squares = 4 * 0.05 * 0.05, .degrees_of_freedom = 4};
  EXPECT_NEAR(noise_bounds({&scatter, 1}, 0.025).front() / 0.05, 2.776, 0.2);
  EXPECT_NEAR(normal_quantile_above(0.025), 1.96, 0.01);
}

TEST(Compare, JudgesEachCaseAndOrdersThem) {
  Report fresh = launch({100, 120, 50, 200, 110, 0, 7});
  fresh.results[5].status = ResultStatus::skipped;
  const Report report = compared(fresh, {launch({100, 100, 100, 100, 100, 100})});
  std::vector<std::string> verdicts;
  for (const CaseComparison& one : comparison_of(report).cases) {
    verdicts.push_back(fmt::format("{} {}", one.case_id, name_in(kCaseVerdicts, one.verdict)));
  }
  EXPECT_THAT(verdicts, ElementsAre("broadcast/4/world regressed", "broadcast/2/world regressed",
                                    "broadcast/3/world improved", "broadcast/6/world missing",
                                    "broadcast/7/world new", "broadcast/5/world unchanged",
                                    "broadcast/1/world unchanged"));
  EXPECT_EQ(report.exit_code, 3);
  EXPECT_THAT(report.findings, testing::Contains(has_reason(Reason::single_baseline)));
  EXPECT_EQ(compared(launch({120}), {launch({100})}, 0.25).exit_code, 0);
}

TEST(Compare, AWholeRunThatSlowsIsARegression) {
  const auto flat = [](double time) { return launch(std::vector(20, time)); };
  EXPECT_EQ(compared(flat(125), {flat(100)}).exit_code, 3);
  EXPECT_EQ(compared(flat(125), {flat(100), flat(101), flat(99), flat(102)}).exit_code, 3);
  const Report noisy = compared(flat(125), {flat(100), flat(130), flat(80), flat(110)});
  EXPECT_EQ(noisy.exit_code, 0);
  EXPECT_EQ(noisy.findings.at(0).kind, FindingKind::noisy);
}

TEST(Compare, ReplacesOnlyTheNoiseWarningsOfAnEarlierComparison) {
  Report fresh = launch({100});
  fresh.findings = {make_finding(Reason::short_of_cpu), make_finding(Reason::comparison_noisy)};
  const Report report = compared(fresh, {launch({101})});
  EXPECT_THAT(report.findings, testing::Contains(has_reason(Reason::short_of_cpu)));
  EXPECT_THAT(report.findings,
              testing::Not(testing::Contains(has_reason(Reason::comparison_noisy))));
}

TEST(Compare, AWideIntervalIsNoise) {
  Report fresh = launch({130});
  fresh.results[0].time_us = {.median = 130, .ci_low = 100, .ci_high = 170};
  EXPECT_EQ(compared(fresh, {launch({100})}).exit_code, 0);
}

TEST(Compare, UsesMeansWhenABaselineHasNoMedian) {
  Report log = launch({0});
  log.results[0].time_us = {.mean = 100};
  Report fresh = launch({0});
  fresh.results[0].time_us = {.median = 80, .mean = 101};
  EXPECT_NEAR(comparison_of(compared(fresh, {log})).cases.at(0).change.value_or(1), 0.01, 1e-9);
}

TEST(Compare, AveragesSeveralNewLaunches) {
  const std::vector<Report> fresh{launch({199}), launch({201}), launch({200})};
  const std::vector<Report> baselines{launch({100}), launch({101})};
  const Report report = compare_launches(fresh, {baselines});
  EXPECT_EQ(report.results.size(), 1U);
  EXPECT_EQ(comparison_of(report).cases.at(0).new_launches, 3);
  EXPECT_EQ(report.status, Status::slow);
}

TEST(Compare, OneVerySlowNewLaunchNeitherHidesNorCausesARegression) {
  const auto exit_code = [](const std::vector<double>& old_us, const std::vector<double>& new_us) {
    std::vector<Report> baselines, fresh;
    for (const double time : old_us) baselines.push_back(launch(std::vector(20, time)));
    for (const double time : new_us) fresh.push_back(launch(std::vector(20, time)));
    return compare_launches(fresh, {baselines}).exit_code;
  };
  EXPECT_EQ(exit_code({98, 99, 100, 101, 102}, {150, 1000}), 3);
  EXPECT_EQ(exit_code({100}, {300, 500}), 3);
  EXPECT_EQ(exit_code({98, 99, 100, 101, 102}, {103, 1000}), 0);
}

TEST(Compare, LeavesOutBaselinesThatWouldMislead) {
  const Report fresh = launch({150});
  Report wrong = launch({151}, "wrong");
  wrong.status = Status::wrong;
  Report larger = launch({152}, "larger");
  larger.run.world_size = 8;
  const Report report = compared(fresh, {wrong, larger, launch({150}, "copy"),
                                         launch({100}, "good"), launch({100}, "latest")});
  EXPECT_EQ(report.exit_code, 3);
  EXPECT_THAT(comparison_of(report).left_out,
              ElementsAre("wrong: its status is wrong", "larger: its rank count is 8, not 4",
                          "copy: it is the new run", "latest: it is a duplicate of good"));
  EXPECT_THAT([&] { compared(fresh, {fresh}); },
              ThrowsMessage<UsageError>(HasSubstr("it is the new run")));
}

TEST(Compare, SaysWhyRunsCannotBeCompared) {
  const auto expect_refusal = [](const Report& baseline, const char* why) {
    Report fresh = launch({100});
    EXPECT_THAT([&] { compare_with_baselines(fresh, {{baseline}}); },
                ThrowsMessage<UsageError>(HasSubstr(why)));
  };
  Report baseline = launch({90});
  baseline.results[0].timing = "isolated";
  expect_refusal(baseline, "timing is isolated, not pipelined");
  baseline = launch({90});
  baseline.results[0].group_size = 2;
  expect_refusal(baseline, "rank count");
  baseline.results[0].case_id = "barrier/world";
  expect_refusal(baseline, "have no case in common");
}

TEST(Compare, ABrokenNewRunKeepsItsOwnCode) {
  Report fresh = launch({200, 100});
  fresh.results[1].status = ResultStatus::wrong;
  set_status(fresh);
  EXPECT_EQ(compared(fresh, {launch({100, 100})}).exit_code, 6);

  Report hung = launch({100});
  hung.results[0].status = ResultStatus::hung;
  set_status(hung);
  EXPECT_EQ(compared(hung, {launch({90})}).exit_code, 4);

  Report cut_off = launch({100});
  cut_off.status = Status::incomplete;
  cut_off.exit_code = 143;
  EXPECT_EQ(compared(cut_off, {launch({101})}).status, Status::incomplete);
}

TEST(Compare, ForgetsAnEarlierComparison) {
  const Report slow = compared(launch({200}), {launch({100})});
  const Report again = compared(slow, {launch({199})});
  EXPECT_EQ(again.exit_code, 0);
  EXPECT_EQ(again.findings.size(), 1U);
}

TEST(Compare, ListsWhatChangedInTheEnvironment) {
  const auto on = [](double time, const std::string& host, const std::string& version) {
    Report report = launch({time});
    report.ranks = {{.host = host}};
    report.run.libraries = {{"nccl", version}};
    report.run.variables = {{"NCCL_COMM_ID", std::to_string(time)}};
    return report;
  };
  Report fresh = on(100, "gpu2", "2.28.9");
  fresh.run.variables["NCCL_ALGO"] = "Tree";
  std::vector<std::string> changes;
  const Report report = compared(
      fresh, {on(99, "gpu1", "2.21.5"), on(98, "gpu1", "2.21.5"), on(97, "gpu1", "2.27.3")});
  for (const EnvironmentChange& change : comparison_of(report).changes) {
    changes.push_back(fmt::format("{}: {} {}", change.what, change.before.value_or("-"),
                                  change.after.value_or("-")));
  }
  EXPECT_THAT(changes, ElementsAre("hosts: gpu1 gpu2", "library nccl: 2.27.3 2.28.9",
                                   "variable NCCL_ALGO: - Tree"));
}

TEST(JoinTests, KeepsLaunchesAndFilesApart) {
  Report died = launch({});
  died.status = Status::failed;
  died.exit_code = 5;
  const auto joined = join_tests_of_a_log({died, launch({1}), launch({2}), launch({}, "other")});
  ASSERT_EQ(joined.size(), 3U);
  EXPECT_EQ(joined[0].status, Status::failed);
  EXPECT_EQ(joined[0].results.size(), 1U);
  EXPECT_EQ(joined[1].status, Status::passed);
}

}  // namespace
}  // namespace collbench
