#include <gmock/gmock.h>

#include "collectives/analysis/history/compare.hpp"
#include "collectives/analysis/history/side_by_side.hpp"
#include "collectives/results/finding_wording.hpp"
#include "simulated_history.hpp"
#include "support/findings.hpp"

namespace collbench::simulated {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Change step_at(std::size_t first, double factor) {
  return [=](std::size_t night, std::size_t) { return night >= first ? factor : 1; };
}

/// 35% slower from night 11, when the library was upgraded.
std::vector<Report> upgrade(std::size_t nights = 15, std::uint64_t seed = 1) {
  std::vector<Report> reports = Cluster(Noise::normal, 12, seed).nights(nights, step_at(10, 1.35));
  for (std::size_t night = 0; night < nights; ++night) {
    reports[night].run.libraries["mpi"] = night >= 10 ? "5.0.3" : "4.1.4";
  }
  return reports;
}

/// Compares the last run with the others.
Report compare_last(std::vector<Report> reports, Baselines baselines = {}) {
  const Report fresh = reports.back();
  reports.pop_back();
  baselines.reports = std::move(reports);
  return compare_launches({&fresh, 1}, baselines);
}

std::vector<Finding> regressions(Report report) {
  std::erase_if(report.findings, [](auto& one) { return one.kind != FindingKind::regression; });
  return report.findings;
}

CaseVerdict verdict_of(const Report& report, std::size_t row) {
  const std::vector<CaseComparison>& cases = report.comparison.value().cases;
  return std::ranges::find(cases, report.results[row].case_id, &CaseComparison::case_id)->verdict;
}

TEST(HistorySimulation, DatesSmallStepsAndRaisesFewAlarms) {
  double alarms = 0, dated = 0;
  for (const auto& noise : kNoises) {
    alarms += false_alarm_rate(Cluster(noise.value, 6), 60) / kNoises.size();
    dated += dating_rate(Cluster(noise.value, 6), 6, 20) / kNoises.size();
  }
  EXPECT_LT(alarms, 0.01);
  EXPECT_GE(dated, 0.95);
}

TEST(HistorySimulation, CloseModesAreNoSteps) {
  EXPECT_LT(false_alarm_rate(Cluster(Noise::close_modes, 24), 300), 0.01);
  EXPECT_GE(dating_rate(Cluster(Noise::close_modes, 24), 24, 100), 0.97);
}

TEST(Trends, AStepIsOneFindingThatNamesItsCause) {
  const std::vector<Found> found = trends_in(upgrade());
  ASSERT_EQ(found.size(), 1U);
  const Finding& step = found[0].finding;
  EXPECT_EQ(step.at, start_of_night(10));
  EXPECT_EQ(step.severity, Severity::warning);
  EXPECT_EQ(evidence_as<std::int64_t>(step.evidence, "case_count"), 12);
  EXPECT_NEAR(figure(step, "change_share"), 0.35, 0.02);
  EXPECT_EQ(evidence_as<std::string>(step.evidence, "changes"), "library mpi from 4.1.4 to 5.0.3");
}

TEST(Trends, EachStepHasItsOwnCases) {
  const auto found = trends_in(Cluster(Noise::normal, 12).nights(60, [](auto night, auto index) {
    return index < 6 ? (night >= 20 ? 1.3 : 1) : index == 7 && night >= 40 ? 0.7 : 1;
  }));
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].night, 20U);
  EXPECT_EQ(evidence_as<std::string>(found[0].finding.evidence, "moved"),
            "sweep0/world from 1 KiB to 32 MiB");
  EXPECT_EQ(found[1].night, 40U);
  EXPECT_THAT(found[1].finding, has_reason(Reason::step_faster));
  EXPECT_THAT(evidence_as<EvidenceValue::Texts>(found[1].finding.evidence, "cases"),
              ElementsAre("sweep1/8192/world"));
}

TEST(Trends, ASlowdownThatEndedIsANote) {
  const auto found = trends_in(Cluster(Noise::student, 6).nights(200, [](auto night, auto) {
    return night >= 90 && night < 95 ? 1.4 : 1;
  }));
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].finding.severity, Severity::note);
  EXPECT_EQ(evidence_as<std::string>(found[0].finding.evidence, "until"), "night96");
}

TEST(Trends, ADriftIsOneFindingAndNotSeveralSteps) {
  const auto drift = [](std::size_t night, std::size_t) {
    return 1 + 0.005 * std::max(0.0, static_cast<double>(night) - 30);
  };
  const std::vector<Report> reports = Cluster(Noise::normal, 12).nights(90, drift);
  const auto found = trends_in(reports);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].finding, has_reason(Reason::drift_slower));
  EXPECT_NEAR(static_cast<double>(found[0].night), 30, 8);
  EXPECT_NEAR(figure(found[0].finding, "change_share"), 0.3, 0.04);
  EXPECT_EQ(compare_last(reports).exit_code, 3);
}

TEST(Trends, StayingInTheSlowModeIsAStep) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(60, [](auto night, auto) {
    return night % 5 == 2 || night >= 40 ? 2.0 : 1.0;
  });
  const auto found = trends_in(reports);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].night, 40U);
}

TEST(Trends, UnlikeRunsAreSeparateSeries) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(40, step_at(20, 2));
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.labels = {{"cluster", i < 20 ? "east" : "west"},
                             {"rack", i % 2 == 0 ? "a" : "b"},
                             {"commit", std::to_string(i / 3)}};
  }
  EXPECT_THAT(trends_in(reports), IsEmpty());
  add_histories(reports);
  EXPECT_EQ(reports[1].history.value().series, "mpi, 4 ranks, cluster=east, rack=b");
}

TEST(Trends, ALabelThatChangesOnceInItsClusterDoesNotSplitTheSeries) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(40, [](auto night, auto) {
    return night % 2 == 0 && night >= 20 ? 1.35 : 1;
  });
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.labels = {{"cluster", i % 2 == 0 ? "east" : "west"},
                             {"image", i % 2 == 0 && i >= 20 ? "v2" : "v1"}};
  }
  const auto found = trends_in(reports);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(message_of(found[0].finding), HasSubstr("label image from v1 to v2"));
}

TEST(Trends, ALabelWithFewRunsOfEachValueHidesNoStep) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(40, step_at(30, 1.35));
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.labels["day"] = std::to_string(i % 7);
  }
  EXPECT_EQ(trends_in(reports).size(), 1U);
}

TEST(Trends, ALibraryThatChangesEveryNightIsNamed) {
  std::vector<Report> reports = upgrade(13);
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.libraries["mpi"] = fmt::format("dev{}", i);
  }
  EXPECT_THAT(message_of(trends_in(reports).at(0).finding), HasSubstr("mpi from dev9 to dev10"));
  EXPECT_THAT(message_of(regressions(compare_last(reports)).at(0)),
              HasSubstr("mpi from dev9 to dev10"));
}

TEST(Trends, UndatedRunsAreAHistoryOnlyOnTheSameHosts) {
  std::vector<Report> reports = upgrade();
  for (Report& report : reports) report.run.started_at.reset();
  EXPECT_EQ(trends_in(reports).size(), 1U);
  for (Report& report : reports) report.ranks = {{.host = report.run.source.value()}};
  EXPECT_THAT(trends_in(reports), IsEmpty());
}

TEST(Trends, AnalysingAgainAddsNothing) {
  std::vector<Report> reports = upgrade();
  add_histories(reports);
  reports.push_back(reports[10]);
  EXPECT_EQ(trends_in(reports).size(), 1U);
}

TEST(CompareHistory, FailsWhileAStepLastsAndNamesItsNight) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    EXPECT_EQ(compare_last(upgrade(10, seed)).exit_code, 0);
    for (const std::size_t nights : {11U, 12U, 13U, 14U, 15U, 60U}) {
      const std::vector<Finding> found = regressions(compare_last(upgrade(nights, seed)));
      ASSERT_EQ(found.size(), 1U) << nights << " nights, seed " << seed;
      EXPECT_EQ(found[0].at, start_of_night(10));
      EXPECT_THAT(message_of(found[0]), HasSubstr("library mpi from 4.1.4 to 5.0.3"));
    }
  }
}

TEST(CompareHistory, PassesOnceTheStepIsOverOrAccepted) {
  std::vector<Report> reports = Cluster(Noise::normal, 12).nights(21, [](auto night, auto) {
    return night >= 10 && night < 20 ? 1.35 : 1;
  });
  EXPECT_EQ(compare_last(reports).exit_code, 0);
  EXPECT_EQ(compare_last(upgrade(), {.since = start_of_night(10)}).exit_code, 0);
  EXPECT_EQ(compare_last(upgrade(), {.since = start_of_night(4)}).exit_code, 3);
  EXPECT_THAT(compare_last(upgrade(11), {.since = start_of_night(10)}).findings,
              ElementsAre(has_reason(Reason::no_baseline_since)));
  EXPECT_THAT([] { compare_last(upgrade(), {.since = start_of_night(20)}); },
              ThrowsMessage<UsageError>(HasSubstr("after the start of the new run")));
}

TEST(CompareHistory, RunsThatFailedDateAStepButSetNoLevel) {
  std::vector<Report> reports = upgrade(20);
  const Baselines baselines{.reports = {reports[9]},
                            .slow_runs = {reports.begin() + 10, reports.end() - 1}};
  const auto found = regressions(compare_launches({&reports.back(), 1}, baselines));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at, start_of_night(10));
}

TEST(CompareHistory, UsesOnlyEarlierRunsOfItsOwnCluster) {
  std::vector<Report> reports = upgrade();
  for (Report& report : reports) report.run.labels["cluster"] = "east";
  reports[0].run.labels["cluster"] = "west";
  const Report report = compare_launches({&reports[3], 1}, {reports});
  EXPECT_THAT(report.comparison.value().baseline_files, ElementsAre("night2", "night3"));
  EXPECT_THAT(report.comparison.value().left_out, Contains("night5: it is later than the new run"));
}

TEST(CompareHistory, SeparatesSeriesAsTheReportCommandDoes) {
  std::vector<Report> reports = Cluster(Noise::normal, 12).nights(21, [](auto night, auto) {
    return night % 2 == 1 || night == 20 ? 1.3 : 1;
  });
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.labels["rack"] = i % 2 == 0 ? "a" : "b";
  }
  reports[0].tuning.emplace();
  const Report report = compare_last(reports);
  EXPECT_EQ(report.exit_code, 3);
  EXPECT_EQ(report.comparison.value().baseline_files.size(), 9U);
}

TEST(CompareHistory, AGainMustBeKeptUnlessItWasBrief) {
  const auto exit_code = [](std::size_t nights, std::size_t fast_nights, double gain,
                            double after) {
    const auto change = [&](std::size_t night, std::size_t) {
      return night < 10 ? 1 : night < 10 + fast_nights ? gain : after;
    };
    return compare_last(Cluster(Noise::normal, 12).nights(nights, change)).exit_code;
  };
  for (const std::size_t nights : {14U, 15U, 16U, 60U}) {
    EXPECT_EQ(exit_code(nights, 3, 0.8, 1), 0) << nights;
    EXPECT_EQ(exit_code(nights, 3, 0.8, 1.3), 3) << nights;
    EXPECT_EQ(exit_code(nights, 3, 0.5, 0.75), 3) << nights;
  }
  EXPECT_EQ(exit_code(60, 10, 0.8, 1), 3);
}

// The odd baseline could be a slow mode, so leaving it out would fail healthy clusters.
TEST(CompareHistory, OneOddBaselineOfThreeLeavesASlowdownInconclusive) {
  const Report report = compare_last(Cluster(Noise::normal, 12).nights(4, [](auto night, auto) {
    return night == 1 ? 3.0 : night == 3 ? 2.0 : 1.0;
  }));
  EXPECT_EQ(verdict_of(report, 0), CaseVerdict::inconclusive);
  EXPECT_THAT(report.findings, Contains(has_reason(Reason::comparison_noisy)));
}

TEST(CompareHistory, OneOddBaselineNeitherRaisesNorHidesAnAlarm) {
  for (const double odd : {0.4, 2.0, 10.0}) {
    for (std::size_t place = 0; place < 5; ++place) {
      const auto exit_code = [&](double factor) {
        return compare_last(Cluster(Noise::normal, 12)
                                .nights(6,
                                        [&](auto night, auto) {
                                          return night == place ? odd : night == 5 ? factor : 1;
                                        }))
            .exit_code;
      };
      EXPECT_EQ(exit_code(1), 0) << odd << " at " << place;
      EXPECT_EQ(exit_code(1.35), 3) << odd << " at " << place;
    }
  }
}

/// Nights 2, 5 and 7 of ten baselines are in the slow mode.
std::vector<Report> in_two_modes(const std::function<double(std::size_t index)>& new_factor) {
  return Cluster(Noise::normal, 12).nights(11, [&](std::size_t night, std::size_t index) {
    return night == 10 ? new_factor(index) : night == 1 || night == 4 || night == 6 ? 3.4 : 1;
  });
}

TEST(CompareModes, ALaunchIsComparedWithItsOwnMode) {
  const Report slow_mode = compare_last(in_two_modes([](auto) { return 3.4; }));
  EXPECT_EQ(slow_mode.exit_code, 0);
  EXPECT_EQ(verdict_of(slow_mode, 0), CaseVerdict::inconclusive);
  EXPECT_NEAR(slow_mode.comparison.value().cases[0].change.value(), 2.4, 0.3);
  EXPECT_THAT(slow_mode.findings, Contains(has_reason(Reason::comparison_noisy)));
  for (const double mode : {1.0, 3.4}) {
    for (const double factor : {1.4, 3.4}) {
      const Report report =
          compare_last(in_two_modes([&](auto index) { return mode * (index == 3 ? factor : 1); }));
      EXPECT_EQ(verdict_of(report, 3), CaseVerdict::regressed) << mode << " " << factor;
      EXPECT_EQ(verdict_of(report, 4),
                mode == 1 ? CaseVerdict::unchanged : CaseVerdict::inconclusive);
    }
  }
}

/// Three times as slow in nights 4 and 8, and from night 13 on.
std::vector<Report> after_two_bad_nights(std::size_t nights) {
  return Cluster(Noise::normal, 12).nights(nights, [](auto night, auto) {
    return night == 3 || night == 7 || night >= 12 ? 3.0 : 1.0;
  });
}

void expect_slowdown_from_night_13(const std::vector<Report>& reports) {
  SCOPED_TRACE(reports.size());
  const std::vector<Finding> found = regressions(compare_last(reports));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at, start_of_night(12));
  EXPECT_NEAR(figure(found[0], "typical_share"), 2, 0.2);
  if (reports.size() < 15) return;
  const std::vector<Found> steps = trends_in(reports);
  ASSERT_EQ(steps.size(), 1U);
  EXPECT_EQ(steps[0].night, 12U);
}

TEST(CompareModes, ASlowModeDoesNotHideASlowdownAfterAnUpgrade) {
  for (const std::size_t nights : {13U, 14U, 15U, 22U, 52U}) {
    std::vector<Report> reports = after_two_bad_nights(nights);
    for (std::size_t i = 0; i < nights; ++i) reports[i].run.libraries["mpi"] = i < 12 ? "4" : "5";
    expect_slowdown_from_night_13(reports);
  }
}

TEST(CompareModes, ASlowModeDoesNotHideALastingSlowdown) {
  std::vector<Report> reports = after_two_bad_nights(14);
  for (Report& report : reports) report.run.labels["commit"] = report.run.source.value();
  EXPECT_EQ(verdict_of(compare_last(reports), 0), CaseVerdict::inconclusive);
  for (const std::size_t nights : {18U, 22U, 52U}) {
    expect_slowdown_from_night_13(after_two_bad_nights(nights));
  }
}

TEST(CompareRetests, ASlowTimeThatARetestDidNotRepeatIsNoMode) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(13, [](auto night, auto index) {
    return index == 3 && night % 4 == 0 ? 3.0 : 1.0;
  });
  for (const std::size_t night : {0U, 4U, 8U}) reports[night].results[3].retests_us = {100};
  EXPECT_EQ(verdict_of(compare_last(reports), 3), CaseVerdict::regressed);
}

TEST(CompareModes, ALoneCaseInItsSlowModeIsInconclusive) {
  std::vector<Report> reports = in_two_modes([](auto) { return 3.4; });
  for (Report& report : reports) report.results.resize(1);
  EXPECT_EQ(verdict_of(compare_last(reports), 0), CaseVerdict::inconclusive);
}

TEST(CompareRetests, ACaseCountsByItsBestTime) {
  std::vector<Report> reports = Cluster(Noise::normal, 12).nights(8, [](auto night, auto index) {
    return night == 7 && index < 2 ? 3.0 : 1.0;
  });
  EXPECT_EQ(cases_to_retest(reports.back(), {{reports.begin(), reports.end() - 1}}).size(), 3U);
  reports.back().results[0].retests_us = {290, 101};
  reports.back().results[1].retests_us = {290, 310};
  const Report report = compare_last(reports);
  EXPECT_EQ(verdict_of(report, 0), CaseVerdict::unchanged);
  EXPECT_EQ(verdict_of(report, 1), CaseVerdict::regressed);
}

TEST(CompareRetests, TheSizesNextToACaseShowWhichModeItWasIn) {
  std::vector<Report> reports = in_two_modes([](auto index) { return index < 3 ? 3.4 : 1; });
  std::vector<Result>& results = reports.back().results;
  results[0].retests_us = {340, 100, 340};
  results[1].retests_us = results[2].retests_us = {340, 340, 340};
  EXPECT_EQ(compare_last(reports).exit_code, 0);
  results[2].retests_us = {1000, 1000, 1000};
  EXPECT_EQ(verdict_of(compare_last(reports), 2), CaseVerdict::regressed);
  results[0].retests_us = {340, 100, 100};
  EXPECT_EQ(verdict_of(compare_last(reports), 1), CaseVerdict::regressed);
}

TEST(CompareRetests, AFastModeThatNoBaselineHasHidesNoCase) {
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(8, [](auto night, auto index) {
    return night < 7 ? 1 : index == 3 ? 0.75 : 0.25;
  });
  EXPECT_EQ(cases_to_retest(reports.back(), {{reports.begin(), reports.end() - 1}}).size(), 3U);
  EXPECT_EQ(compare_last(reports).exit_code, 0);
  reports.back().results[3].retests_us = {76, 26};
  EXPECT_EQ(compare_last(reports).exit_code, 0);
  reports.back().results[3].retests_us = {76, 74};
  EXPECT_EQ(verdict_of(compare_last(reports), 3), CaseVerdict::regressed);
  reports.back().run.variables["UCX_TLS"] = "rc";
  EXPECT_EQ(compare_last(reports).exit_code, 0);
}

TEST(SideBySide, FindsRealWinnersAndTheirCrossover) {
  // The ring is slower at 1, 8 and 64 KiB, as fast at 512 KiB, and then faster.
  std::vector<Report> reports = Cluster(Noise::normal, 6).nights(10, [](auto night, auto index) {
    return night % 2 == 0 ? 1 : std::pow(1.5, 3 - static_cast<double>(index));
  });
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].run.labels["algo"] = i % 2 == 0 ? "tree" : "ring";
  }
  const SideBySide sides = set_side_by_side(reports, "algo");
  std::vector<std::string> winners;
  winners.reserve(sides.cases.size());
  for (const SideBySideCase& one : sides.cases) winners.push_back(one.real ? one.winner : "-");
  EXPECT_THAT(winners, ElementsAre("tree", "tree", "tree", "-", "ring", "ring"));
  ASSERT_EQ(sides.crossovers.size(), 1U);
  EXPECT_EQ(sides.crossovers[0].below_bytes, 64 * kKiB);
  EXPECT_EQ(sides.crossovers[0].above_bytes, 4 * kMiB);
  EXPECT_NEAR(std::log2(static_cast<double>(sides.crossovers[0].bytes)), 19, 0.3);
}

TEST(SideBySideSimulation, EqualRunsSeldomHaveARealWinner) {
  Cluster cluster(Noise::normal, 24);
  int alarms = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Report> reports = cluster.nights(trial % 2 == 0 ? 2 : 6);
    for (std::size_t i = 0; i < reports.size(); ++i) {
      reports[i].run.labels["side"] = i % 2 ? "a" : "b";
    }
    alarms += std::ranges::any_of(set_side_by_side(reports, "side").cases, &SideBySideCase::real);
  }
  EXPECT_LE(alarms, 8);
}

}  // namespace
}  // namespace collbench::simulated
