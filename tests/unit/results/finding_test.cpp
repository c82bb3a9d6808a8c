#include <gmock/gmock.h>

#include <set>

#include "collectives/results/finding_wording.hpp"

namespace collbench {

namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Wording, EveryReasonHasItsOwnNameAndAWholeText) {
  std::set<std::string_view> names;
  for (const ReasonInfo& reason : kReasons) {
    const Finding finding = make_finding(reason.value);
    EXPECT_TRUE(names.insert(reason.name).second) << reason.name;
    EXPECT_EQ(reason_of(finding), reason.value);
    const std::string text = message_of(finding) + advice_of(finding);
    EXPECT_FALSE(message_of(finding).empty()) << reason.name;
    EXPECT_EQ(text.find_first_of("[]{}|"), std::string::npos) << text;
  }
}

TEST(Wording, FiguresAreGivenInTheUnitOfTheirName) {
  const Finding finding =
      make_finding(Reason::below_expected_bandwidth, {{"collective", "all_reduce"},
                                                      {"layout", "node"},
                                                      {"measured_gbytes_s", 225.0},
                                                      {"expected_gbytes_s", 450.0},
                                                      {"shortfall_share", 0.5},
                                                      {"size_bytes", 1 << 30}});
  EXPECT_EQ(message_of(finding),
            "all_reduce@node reaches 225 GB/s of bus bandwidth at its best size (1 GiB), 50% below "
            "the expected 450 GB/s.");
}

TEST(Wording, TheFirstChoiceThatIsKnownIsTaken) {
  EXPECT_EQ(message_of(make_finding(Reason::rank_died, {{"step", "barrier/world"}}, {2, 3},
                                    {"gpu1", "gpu2"})),
            "ranks 2, 3 (gpu[1-2]) died during barrier/world.");
  EXPECT_EQ(message_of(make_finding(Reason::rank_died, {}, {2})), "rank 2 died during start-up.");
  EXPECT_THAT(message_of(make_finding(Reason::slow_period, {{"is_last_listed", false}})),
              Not(HasSubstr("not listed")));
  EXPECT_THAT(message_of(make_finding(Reason::slow_period, {{"is_last_listed", true}})),
              HasSubstr("not listed"));
}

TEST(Wording, WrongDataGivesTheCaseTheCauseAndTheFirstWrongElement) {
  Finding finding = make_finding(Reason::bit_flip, {{"only_receiver", 1}}, {1});
  finding.case_id = "broadcast/int8/8/out/world";
  finding.mismatch = {1, 1, 7, "4", "5"};
  EXPECT_EQ(message_of(finding),
            "broadcast/int8/8/out/world: only rank 1 received wrong data; one bit is flipped. Rank "
            "1 has 1 wrong element; the first is at index 7: expected 4, got 5.");
  EXPECT_THAT(advice_of(finding), HasSubstr("If it fails on rank 1 again"));
}

TEST(Wording, AUsersTextIsNoTemplate) {
  EXPECT_EQ(message_of(make_finding(Reason::cannot_write, {{"error", "a[b|{case}]"}})),
            "a[b|{case}]");
}

TEST(Wording, ASavedMessageIsKept) {
  Finding finding = make_finding(Reason::rank_died);
  finding.message = "as it was saved";
  EXPECT_EQ(message_of(finding), "as it was saved");
  EXPECT_EQ(message_of({.message = "no reason", .evidence = {{"reason", "of_a_later_release"}}}),
            "no reason");
}

TEST(Subjects, ComeFromTheSuspectsOrTheCase) {
  using enum SubjectType;
  EXPECT_EQ(subject_of({.ranks = {3}, .hosts = {"a"}}), (Subject{rank, "3"}));
  EXPECT_EQ(subject_of({.hosts = {"a1", "a2"}}), (Subject{host, "a[1-2]"}));
  EXPECT_EQ(subject_of({.kind = FindingKind::slow_link, .hosts = {"b", "a"}}),
            (Subject{link, "b/a"}));
  EXPECT_EQ(subject_of({.kind = FindingKind::dead_link}), Subject{fabric});
  EXPECT_EQ(subject_of({.case_id = "barrier/world"}), (Subject{test_case, "barrier/world"}));
  EXPECT_EQ(subject_of({}), Subject{job});
  EXPECT_EQ(subject_of({.hosts = {"a"}, .subject = Subject{rail, "2"}}), (Subject{rail, "2"}));
}

}  // namespace

}  // namespace collbench
