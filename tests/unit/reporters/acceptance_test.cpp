#include "reporters/acceptance/acceptance.hpp"

#include <gmock/gmock.h>

#include "reporters/formats.hpp"
#include "sample_reports.hpp"
#include "support/clusters.hpp"

namespace collbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class AcceptanceOfTwoRuns : public testing::Test {
 protected:
  AcceptanceOfTwoRuns() {
    diagnosis_.pairs = {{.from = "node1", .to = "node2", .bandwidth_gbytes_s = 48}};
    diagnosis_.diagnosis = Diagnosis{.depth = "quick", .pairs_tested = 1, .pairs_possible = 3};
    run_.layouts = {{"world", {{0, 8, 16}}}, {"node", {{0, 1}, {8, 9}}}};
    run_.results = samples::healthy().results;
    run_.ceilings = {
        {"", "all_reduce", "world", {400, Bottleneck::network}, 380, 1 << 30, true, 0.95}};
    run_.expectations = {{"all_reduce=30us", "all_reduce@world", "us", 30, 24, true, true}};
  }

  Acceptance assessed() {
    for (Report& report : reports_) set_status(report);
    return assess(reports_);
  }

  std::vector<Report> reports_{2, cluster_of(3, kH100)};
  Report& diagnosis_ = reports_[0];
  Report& run_ = reports_[1];
};

auto has_row(const auto&... cells) { return Contains(Field(&Row::cells, ElementsAre(cells...))); }

TEST_F(AcceptanceOfTwoRuns, GivesEachCriterionItsMarginAndSaysWhatWasNotTested) {
  const Acceptance document = assessed();
  EXPECT_EQ(document.verdict, "ACCEPTED: all 6 criteria met");
  EXPECT_THAT(document.criteria.rows,
              has_row("all_reduce@world", "at most 30 us", "24 us", "+20.0%", "met"));
  EXPECT_THAT(document.criteria.rows,
              has_row(StartsWith("all_reduce@world, at 380"), "50% of the ceiling", "95.0%",
                      "+45.0 points", "met"));
  EXPECT_THAT(document.not_tested, Contains(StartsWith("2 of the 3 pairs")));
  EXPECT_THAT(document.not_tested, Contains(StartsWith("Sustained load")));
}

TEST_F(AcceptanceOfTwoRuns, NoErrorOfAnyKindIsAccepted) {
  for (const FindingKindInfo& kind : kFindingKinds) {
    run_.findings = {{.kind = kind.value, .hosts = {"node2"}, .message = "it failed"}};
    const Acceptance document = assessed();
    EXPECT_THAT(document.verdict, StartsWith("NOT ACCEPTED: 1 of")) << kind.name;
    EXPECT_EQ(document.exit_code, run_.exit_code);
  }
}

TEST_F(AcceptanceOfTwoRuns, AnUnfinishedRunOrASpeedUnderHalfOfTheCeilingIsNotAccepted) {
  EXPECT_THAT(assess(reports_).verdict, StartsWith("NOT ACCEPTED"));
  diagnosis_.ceilings = run_.ceilings;
  run_.ceilings[0].share = 0.4;
  EXPECT_EQ(assessed().exit_code, 3);
}

TEST_F(AcceptanceOfTwoRuns, ACriterionThatWasNotTestedShowsInTheVerdict) {
  diagnosis_.diagnosis.reset();
  EXPECT_EQ(assessed().verdict, "ACCEPTED IN PART: 5 criteria met, 1 not tested");
}

TEST_F(AcceptanceOfTwoRuns, TheNetworksSpeedNeedsACeilingOrARule) {
  run_.ceilings[0].layout = "node";
  EXPECT_THAT(assessed().criteria.rows,
              has_row("Bandwidth on world", "50% of the ceiling", "-", "-", "not tested"));
  run_.expectations = {{"all_reduce@node=300", "all_reduce@node", "GB/s", 300, 380, false, true}};
  EXPECT_THAT(assessed().verdict, StartsWith("ACCEPTED IN PART"));
  run_.expectations[0].subject = "all_reduce@world sum float32";
  EXPECT_THAT(assessed().verdict, StartsWith("ACCEPTED: "));
}

TEST_F(AcceptanceOfTwoRuns, APairWithoutASpeedWasNotTested) {
  diagnosis_.pairs[0].bandwidth_gbytes_s.reset();
  EXPECT_THAT(assessed().criteria.rows,
              has_row("Slow or dead hosts and links", "0", "-", "-", "not tested"));
}

TEST_F(AcceptanceOfTwoRuns, AShareFarOverTheCeilingGetsARemark) {
  const auto has_remark = Contains(Field(&Row::notes, Contains(HasSubstr("far over"))));
  run_.ceilings[0].share = 1.02;
  EXPECT_THAT(assessed().criteria.rows, Not(has_remark));
  run_.ceilings[0].share = 1.24;
  EXPECT_THAT(assessed().criteria.rows, has_remark);
}

TEST_F(AcceptanceOfTwoRuns, ACurveShowsItsCeilingIfItHasOne) {
  const auto html = [&] { return for_acceptance(&format_named("html"))->render(run_); };
  EXPECT_THAT(html(), Not(HasSubstr("</i>ceiling")));
  for (Result& result : run_.results) result.ceiling_gbytes_s = 400;
  EXPECT_THAT(html(), HasSubstr("</i>ceiling"));
}

TEST_F(AcceptanceOfTwoRuns, ListsTheClustersVariablesAndNotCollbenchsOwn) {
  diagnosis_.run.variables = {{"NCCL_ALGO", "Ring"}};
  for (HostInfo& host : diagnosis_.hosts) {
    host.facts = {{"kernel", "6.8"},
                  {"library.cuda_driver", "13.0"},
                  {"variable.NCCL_ALGO", "Ring"},
                  {"variable.NCCL_MNNVL_ENABLE", "0"}};
  }
  diagnosis_.hosts[1].facts["variable.NCCL_PROTO"] = "LL";
  const Acceptance document = assessed();
  std::vector<std::string> headings;
  for (const Row& row : document.inventory.at(1).rows) headings.push_back(row.cells.front());
  EXPECT_THAT(headings,
              testing::UnorderedElementsAre("Kernel", "CUDA driver", "NCCL_ALGO", "NCCL_PROTO"));
}

TEST_F(AcceptanceOfTwoRuns, AFaultThatBothShowCountsOnce) {
  for (Report& report : reports_) {
    report.hosts[1].hardware.gpus[3].pci.width = 8;
    report.findings = {make_finding(Reason::pcie_narrow, {{"part", "GPU 3"}}, {}, {"node2"})};
  }
  const Acceptance document = assessed();
  EXPECT_EQ(document.faults.findings.size(), 1U);
  EXPECT_THAT(document.criteria.rows,
              has_row("Faults of GPUs and adapters", "0", "1 in 24 GPUs", "-1", "NOT MET"));
  EXPECT_THAT(
      document.inventory.at(0).rows.at(0).cells,
      ElementsAre("GPU PCIe links", "8 × Gen5 x16", "2", "7 × Gen5 x16 and 1 × Gen5 x8 on node2"));
}

TEST(Acceptance, UsersTextStaysText) {
  const Report report = samples::full("<script>|x");
  for (const char* name : {"html", "markdown"}) {
    std::string text = for_acceptance(&format_named(name))->render(report);
    // Markdown shows a fenced block as it is.
    if (const std::size_t fence = text.find("\n```text\n"); fence != text.npos) {
      text.erase(fence, text.find("\n```\n", fence) - fence);
    }
    EXPECT_THAT(text, AllOf(HasSubstr(";script&"), Not(HasSubstr("<script"))));
  }
}

}  // namespace
}  // namespace collbench
