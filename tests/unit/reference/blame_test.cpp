#include "collectives/reference/blame.hpp"

#include <gmock/gmock.h>

#include "collectives/reference/contributions.hpp"
#include "plain_reduction.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Inspection wrong(std::vector<Explanation> explanations, std::uint64_t call = 0) {
  return {.call = call, .wrong_elements = 1, .explanations = std::move(explanations)};
}

Finding blamed(const std::vector<Inspection>& inspections) {
  return blame(inspections, std::vector{10, 11, 12}).value_or(Finding());
}

TEST(Blame, AHealthyGroupGivesNoFinding) {
  EXPECT_FALSE(blame(std::vector<Inspection>(3), all_ranks(3)));
}

TEST(Blame, NamesTheWorldRankThatAloneFitsWhatAllSaw) {
  const Finding finding = blamed({wrong({{Cause::missing, 1}, {Cause::missing, 2}}),
                                  wrong({{Cause::missing, 2}}), wrong({{Cause::missing, 2}})});
  EXPECT_THAT(finding.ranks, ElementsAre(12));
  EXPECT_THAT(finding, testing::AllOf(has_reason(Reason::contribution_missing),
                                      has_evidence("source_rank", 12)));
}

TEST(Blame, NamesNobodyWhenTwoRanksFit) {
  const Inspection unsure = wrong({{Cause::missing, 0}, {Cause::doubled, 1}});
  EXPECT_THAT(blamed({unsure, unsure, unsure}).ranks, IsEmpty());
}

TEST(Blame, ALoneReceiverIsTheSuspectUnlessItIsTheOnlyReceiver) {
  EXPECT_THAT(blamed({{}, wrong({{Cause::nan}}), {}}), has_evidence("only_receiver", 11));
  const Inspection sender{.has_output = false};
  EXPECT_THAT(blamed({sender, wrong({{Cause::nan}}), sender}).ranks, IsEmpty());
}

TEST(Blame, ALoneReceiverIsNoSuspectWhenSomeSenderFits) {
  EXPECT_THAT(blamed({{}, wrong({{Cause::missing, 0}, {Cause::missing, 2}}), {}}).ranks, IsEmpty());
}

TEST(Blame, RightCopiesOfTheSameResultClearTheSenders) {
  Inspection lone = wrong({{Cause::missing, 0}});
  EXPECT_THAT(blamed({{}, lone, {}}).ranks, ElementsAre(10));
  lone.output_is_shared = true;
  EXPECT_THAT(blamed({{}, lone, {}}).ranks, ElementsAre(11));
}

TEST(Blame, TheEarliestFaultAndItsDirectCauseCount) {
  const Finding finding = blamed(
      {wrong({}, 1), wrong({{Cause::damaged_input}}, 1), wrong({{Cause::wrote_outside}}, 2)});
  EXPECT_THAT(finding.ranks, ElementsAre(11));
  EXPECT_THAT(finding, has_reason(Reason::damaged_input));
}

TEST(Contributions, ADroppedRankIsFoundAmongHundredsForEveryOp) {
  constexpr int kRanks = 300;
  for (const auto& op : kReduceOps) {
    const auto pattern = make_pattern({DataType::float32, op.value, kRanks, 1});
    std::vector<int> rest = all_ranks(kRanks);
    std::erase(rest, 123);
    const Bytes result = reduce_plainly(*pattern, rest, 0, window_elements(kRanks));
    EXPECT_THAT(explain_contributions(*pattern, 0, result),
                ElementsAre(Explanation{Cause::missing, 123}))
        << op.name;
  }
}

}  // namespace
}  // namespace collbench
