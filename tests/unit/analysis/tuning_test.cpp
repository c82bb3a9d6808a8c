#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "collectives/analysis/tuning/race.hpp"
#include "collectives/analysis/tuning/rules.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Algorithms named "0", "1" and so on. The first is the default.
struct Library {
  std::vector<double> times_us;
  double noise = 0.03;
  std::function<void(const Trial&, Result&)> tamper = [](const Trial&, Result&) {};
  std::mt19937_64 random{1};
  std::vector<std::size_t> trials = {};

  TunedCase race(const RaceRules& rules = {}) {
    TunedCase tuned;
    for (std::size_t i = 0; i < times_us.size(); ++i) {
      tuned.candidates.push_back({std::to_string(i)});
    }
    run_race(tuned, rules, [&](const Trial& trial) {
      trials.push_back(trial.candidate);
      const double factor = std::exp(noise * std::student_t_distribution(3.0)(random));
      Result result{.status = ResultStatus::passed,
                    .time_us = {.median = times_us[trial.candidate] * factor}};
      tamper(trial, result);
      return result;
    });
    return tuned;
  }
};

TEST(RaceSimulation, EqualAlgorithmsAreSeldomRecommended) {
  for (const double noise : {0.02, 0.1}) {
    Library library{std::vector(10, 100.0), noise};
    int recommended = 0;
    for (int trial = 0; trial < 300; ++trial) recommended += library.race().recommended.has_value();
    EXPECT_LE(recommended, 4) << noise;
  }
}

TEST(RaceSimulation, AClearWinnerIsFound) {
  Library library{{100, 120, 70, 300, 85}, 0.02};
  int found = 0;
  for (int trial = 0; trial < 200; ++trial) found += library.race().recommended == "2";
  EXPECT_GE(found, 190);
}

TEST(Race, InterleavesAndDropsSlowLosersAtOnce) {
  Library library{{500e3, 200e3, 900e3, 210e3}, 0.002};
  const TunedCase tuned = library.race();
  EXPECT_EQ(tuned.recommended, "1");
  EXPECT_NEAR(tuned.speedup.value_or(0), 2.5, 0.05);
  EXPECT_EQ(tuned.candidates[2].status, CandidateStatus::dropped);
  library.trials.resize(8);
  EXPECT_THAT(library.trials, ElementsAre(0, 1, 2, 3, 1, 3, 3, 1));
}

TEST(Race, AGainUnderTheThresholdIsNoRecommendation) {
  Library library{{100, 97}, 0.001};
  EXPECT_EQ(library.race().recommended, std::nullopt);
  EXPECT_EQ(library.race({.threshold = 0.02}).recommended, "1");
}

TEST(Race, AGainThatDoesNotRepeatIsNoRecommendation) {
  Library library{{100, 50}};
  library.tamper = [&](const Trial&, Result& result) {
    if (library.trials.size() > 6) result.time_us.median = 100;
  };
  const TunedCase tuned = library.race();
  EXPECT_EQ(tuned.recommended, std::nullopt);
  EXPECT_THAT(tuned.candidates[1].reason.value_or(""), HasSubstr("did not confirm"));
}

TEST(Race, AWrongAlgorithmNeverWinsWheneverItShows) {
  for (std::ptrdiff_t good_trials = 0; good_trials < 6; ++good_trials) {
    Library library{{100, 20, 50}, 0.005};
    library.tamper = [&](const Trial& trial, Result& result) {
      if (trial.candidate == 1 && std::ranges::count(library.trials, 1U) > good_trials) {
        result.status = ResultStatus::wrong;
      }
    };
    const TunedCase tuned = library.race();
    EXPECT_EQ(tuned.candidates[1].status, CandidateStatus::wrong);
    EXPECT_EQ(tuned.recommended, "2");
  }
}

TEST(Race, AWinnerMustNotSlowSingleCalls) {
  Library library{{100, 20, 50}, 0.005};
  library.tamper = [](const Trial& trial, Result& result) {
    if (trial.candidate == 1 && trial.isolated) result.time_us.median = 200;
  };
  EXPECT_EQ(library.race().recommended, "2");
}

TunedCase won_by(std::uint64_t bytes, std::optional<std::string> winner) {
  return {.collective = "all_reduce",
          .bytes = bytes,
          .group_size = 6,
          .candidates = {{.algorithm = "default", .time_us = 100},
                         {.algorithm = "ring", .time_us = winner == "ring" ? 50 : 200},
                         {.algorithm = "tree"}},
          .recommended = std::move(winner),
          .speedup = 2};
}

std::vector<std::string> rules_of(std::vector<TunedCase> cases) {
  Tuning tuning{0.05, std::move(cases)};
  draw_rules(tuning);
  std::vector<std::string> texts;
  texts.reserve(tuning.rules.size());
  for (const TuningRule& rule : tuning.rules) {
    texts.push_back(fmt::format("{} {}-{}", rule.algorithm, rule.min_bytes, rule.max_bytes));
  }
  return texts;
}

TEST(Rules, CoverOnlyNearSizesWithOneWinner) {
  EXPECT_THAT(rules_of({won_by(1, {}), won_by(4, "ring"), won_by(16, "ring"), won_by(256, "ring"),
                        won_by(512, {}), won_by(1024, "ring"), won_by(2048, "tree")}),
              ElementsAre("ring 4-16", "ring 256-256", "ring 1024-1024", "tree 2048-2048"));
}

TEST(Rules, NeedAllCasesOfASizeToAgree) {
  EXPECT_THAT(rules_of({won_by(4, "ring"), won_by(8, "ring"), won_by(4, {}), won_by(8, "ring")}),
              ElementsAre("ring 8-8"));
}

TEST(Rules, LeaveOutWhatWasWrongAtAnotherSize) {
  TunedCase later = won_by(64, {});
  later.candidates[1].status = CandidateStatus::wrong;
  EXPECT_THAT(rules_of({won_by(4, "ring"), later}), IsEmpty());
}

TEST(Rules, SayWhereTheirSettingsLose) {
  Tuning tuning{0.05, {won_by(4, {}), won_by(64, "ring")}};
  draw_rules(tuning);
  EXPECT_THAT(tuning.rules.at(0).slower_at_bytes, ElementsAre(4));
}

}  // namespace
}  // namespace collbench
