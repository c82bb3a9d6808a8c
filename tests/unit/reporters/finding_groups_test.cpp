#include "reporters/writers/finding_groups.hpp"

#include <gmock/gmock.h>

#include "reporters/formats.hpp"
#include "reporters/json/json.hpp"
#include "reporters/writers/shown_findings.hpp"
#include "sample_reports.hpp"

namespace collbench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Four ranks on two hosts.
class WrongCases : public testing::Test {
 protected:
  void add(Reason reason, std::optional<int> suspect, const std::string& layout = "world",
           Evidence evidence = {}) {
    Result& result =
        report_.results.emplace_back(samples::measured(1024U << report_.results.size(), 1));
    result.key.layout = layout;
    result.case_id = case_id(result.key);
    result.status = ResultStatus::wrong;
    Finding& finding = report_.findings.emplace_back(make_finding(reason, std::move(evidence)));
    finding.case_id = result.case_id;
    if (suspect) {
      finding.ranks = {*suspect};
      finding.hosts = {*suspect < 2 ? "node1" : "node2"};
    }
    set_status(report_);
  }

  std::vector<std::string> messages() const {
    std::vector<std::string> all;
    for (const ShownFinding& shown : show_findings(report_, 10).shown) all.push_back(shown.message);
    return all;
  }

  Report report_{.layouts = {{"world", {{0, 1, 2, 3}}}, {"node", {{0, 1}, {2, 3}}}}};
};

TEST_F(WrongCases, OfOneRankAreOneErrorForPeopleAndManyInJson) {
  add(Reason::bit_flip, std::nullopt);
  add(Reason::bit_flip, 1);
  add(Reason::contribution_missing, 1, "node");
  EXPECT_THAT(messages(),
              ElementsAre("rank 1 on node1 is probably faulty: 3 cases returned wrong data."));
  for (const char* format : {"summary", "console", "markdown", "html"}) {
    EXPECT_THAT(format_named(format).render(report_),
                AllOf(HasSubstr("rank 1 on node1 is probably faulty"), HasSubstr("; 1 error;"),
                      HasSubstr("all_reduce; sum; float32; 1 KiB to 4 KiB; in world and node")));
  }
  const Report saved = parse_json_reports(format_named("json").render(report_)).at(0);
  EXPECT_EQ(saved.findings.size(), 3U);
  EXPECT_EQ(group_findings(saved).size(), 1U);
}

TEST_F(WrongCases, OfTwoHostsStayApart) {
  add(Reason::bit_flip, 0);
  add(Reason::bit_flip, 3);
  add(Reason::bit_flip, 2);
  add(Reason::bit_flip, std::nullopt);  // either host could explain it
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("rank 0 on node1 is"), HasSubstr("ranks 2"),
                                      HasSubstr("one bit is flipped")));
}

TEST_F(WrongCases, AreNotBlamedOnARankThatCannotExplainThem) {
  add(Reason::bit_flip, 1);
  add(Reason::bit_flip, std::nullopt, "node", {{"group", 1}});
  add(Reason::low_precision, std::nullopt);
  add(Reason::low_precision, std::nullopt);
  EXPECT_THAT(messages(),
              ElementsAre(HasSubstr("faulty: 1 case"), HasSubstr("group 1"),
                          "2 cases returned wrong data, and no single rank stands out."));
}

TEST_F(WrongCases, AreBlamedOnTheSenderIfOtherCasesPointToIt) {
  add(Reason::never_written, 2, "world", {{"only_receiver", 2}, {"sender", 1}});
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("rank 2 on node2 is")));
  add(Reason::contribution_missing, 1);
  add(Reason::never_written, std::nullopt);
  EXPECT_THAT(messages(),
              ElementsAre("rank 1 on node1 is probably faulty: 3 cases returned wrong data."));
}

TEST_F(WrongCases, OfOneAlgorithmBlameNoRank) {
  add(Reason::bit_flip, 1, "world", {{"algorithm", "ring"}});
  add(Reason::nan, 2, "world", {{"algorithm", "ring"}});
  EXPECT_THAT(messages(), ElementsAre("the algorithm ring returned wrong data in 2 cases."));
}

TEST_F(WrongCases, OfTheDefaultAlgorithmBlameTheirRank) {
  add(Reason::bit_flip, 1, "world", {{"algorithm", "default"}});
  add(Reason::bit_flip, 1, "world", {{"algorithm", "default"}});
  EXPECT_THAT(messages(),
              ElementsAre("rank 1 on node1 is probably faulty: 2 cases returned wrong data."));
}

TEST_F(WrongCases, AreNotBlamedOnARankOfAnotherReport) {
  add(Reason::bit_flip, 1, "world", {{"origin", "a.json"}});
  add(Reason::never_written, 2, "world", {{"sender", 1}, {"origin", "b.json"}});
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("rank 1 on node1 is probably faulty: 1 case"),
                                      HasSubstr("rank 2 on node2 is probably faulty: 1 case")));
}

TEST_F(WrongCases, OfLogsKeepTheirOwnCounts) {
  add(Reason::log_wrong_data, std::nullopt, "world", {{"case_count", 20}});
  add(Reason::log_wrong_data, std::nullopt, "world", {{"case_count", 30}});
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("in 20 cases"), HasSubstr("in 30 cases")));
}

TEST(FindingGroups, JoinOneSettingOfManyHostsButNotDifferentMeasurements) {
  Report report;
  for (int host = 1; host <= 512; ++host) {
    report.findings.push_back(
        make_finding(Reason::gpu_direct_missing, {}, {}, {fmt::format("n{}", host)}));
  }
  ASSERT_EQ(group_findings(report).size(), 1U);
  EXPECT_THAT(show_findings(report, 1).shown.at(0).members, ElementsAre("The same for: n[2-512]"));

  report.findings = {make_finding(Reason::host_slow, {{"measured_gbytes_s", 1.0}}, {}, {"n1"}),
                     make_finding(Reason::host_slow, {{"measured_gbytes_s", 2.0}}, {}, {"n2"})};
  EXPECT_EQ(show_findings(report, 1).rest,
            "The JSON report has 1 more finding: 1 error (slow_host on n2).");
}

TEST(FindingGroups, DoNotJoinFindingsByTheirMessage) {
  const Report report{.findings = {{.kind = FindingKind::hang, .message = "the same"},
                                   {.kind = FindingKind::hang, .message = "the same"}}};
  EXPECT_EQ(group_findings(report).size(), 2U);
}

}  // namespace
}  // namespace collbench
