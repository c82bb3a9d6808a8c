#include <gmock/gmock.h>

#include "collectives/core/text.hpp"
#include "line_width.hpp"
#include "reporters/formats.hpp"
#include "reporters/json/json.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/text_matrix.hpp"
#include "sample_fabric.hpp"

namespace collbench {
namespace {

using samples::diagnosed_fabric;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Texts = std::vector<std::string>;

/// The titles and then each row, with spaces between the cells.
Texts lines_of(const Table& table) {
  Texts lines(1);
  for (const Column& column : table.columns) lines.back() += column.title + " ";
  for (const Row& row : table.rows) {
    lines.emplace_back();
    for (const std::string& cell : row.cells) lines.back() += cell + " ";
  }
  for (std::string& line : lines) line = std::string(trim(line));
  return lines;
}

Texts groups_of(const PairMatrix& matrix) {
  Texts texts;
  for (const HostBlock& group : matrix.groups) {
    texts.push_back(fmt::format("{} {}-{}{}", group.name, group.first, group.end,
                                group.suspect ? " suspect" : ""));
  }
  return texts;
}

/// Adds another attempt at the first pair of ranks `from` and `to`.
PairMeasurement& repeat(Report& report, int from, int to, PairStatus status = PairStatus::passed) {
  PairMeasurement pair = *std::ranges::find_if(report.pairs, [&](const PairMeasurement& one) {
    return one.from_rank == from && one.to_rank == to;
  });
  pair.status = status;
  return report.pairs.emplace_back(std::move(pair));
}

void add_loaded(Report& report, int from, int to, int round, double gbytes_s) {
  PairMeasurement& pair = repeat(report, from, to);
  pair.load = ProbeLoad::leaves;
  pair.round = round;
  pair.bandwidth_gbytes_s = gbytes_s;
}

TEST(PairMatrixBySwitch, SortsHostsByLeafAndPutsUnknownOnesLast) {
  Report report = diagnosed_fabric({});
  report.topology->attachments[0].leaf.reset();
  const PairMatrix matrix = pair_matrix(report, 10, kFixedUnits);
  EXPECT_THAT(matrix.names, ElementsAre("n3", "n5", "n2", "n4", "n6", "n1"));
  EXPECT_THAT(groups_of(matrix), ElementsAre("leaf1 0-2", "leaf2 2-5 suspect", "unknown 5-6"));
  EXPECT_EQ(matrix.at(0, 1).gbytes_s, 40);
  EXPECT_EQ(matrix.at(1, 2).gbytes_s, 10);
  EXPECT_THAT(text_matrix(matrix),
              HasSubstr("     switch leaf2 <\n   3  10.0  10.0 |    -  40.0  40.0 | 10.0   n2\n"));
}

TEST(PairMatrixBySwitch, GroupsAHostByTheLeavesOfAllItsRails) {
  EXPECT_THAT(groups_of(pair_matrix(diagnosed_fabric({4, 2, 2}), 10, kFixedUnits)),
              ElementsAre("leaf[1-2] 0-2 suspect", "leaf[3-4] 2-4"));
}

TEST(PairMatrixBySwitch, KeepsAPodTogetherAndMarksTheLeavesBelowABlamedSpine) {
  Report report = diagnosed_fabric({3, 1, 3});
  report.topology->switches = {{"leaf1", {"a1"}}, {"leaf2", {"b"}}, {"leaf3", {"a1"}}};
  report.findings[0].subject->name = "a[1-2]";
  EXPECT_THAT(groups_of(pair_matrix(report, 10, kFixedUnits)),
              ElementsAre("leaf1 0-1 suspect", "leaf3 1-2 suspect", "leaf2 2-3"));
  EXPECT_EQ(fabric_tables(report, 10, kFixedUnits).at(0).rows[0].cells.back(), "slow_switch above");
}

TEST(PairMatrixBySwitch, ShowsAffectedHostsAndLeavesRoomForOthers) {
  Report report = diagnosed_fabric({40, 1, 2});
  const Texts names = pair_matrix(report, 8, kFixedUnits).names;
  const auto affected = std::ranges::count_if(names, [&](const std::string& name) {
    return std::ranges::count(report.findings[0].affected_hosts, name) > 0;
  });
  EXPECT_EQ(affected, 4);
  report.findings[0].affected_hosts = {"n40"};
  EXPECT_THAT(pair_matrix(report, 8, kFixedUnits).names, Contains("n40"));
}

TEST(SettledPairs, AreDeadUnlessALaterProbePassedAfterTheOnlyDeadOne) {
  const auto settled_status = [](const std::vector<PairStatus>& later) {
    Report report = diagnosed_fabric({});
    for (const PairStatus status : later) repeat(report, 0, 1, status);
    return settled_pairs(report).front()->status;
  };
  using enum PairStatus;
  EXPECT_EQ(settled_status({dead, passed}), passed);
  EXPECT_EQ(settled_status({dead}), dead);
  EXPECT_EQ(settled_status({dead, dead, passed}), dead);
  EXPECT_EQ(settled_status({wrong, dead, dead, passed}), wrong);
}

TEST(SettledPairs, CountProbesUnderLoadOnlyIfTheyFailed) {
  Report report{
      .pairs = {{.from = "a", .to = "b", .loaded_latency_us = 9},
                {.from = "b", .to = "a", .bandwidth_gbytes_s = 1, .load = ProbeLoad::leaves}}};
  EXPECT_THAT(settled_pairs(report), IsEmpty());
  report.pairs[1].status = PairStatus::wrong;
  EXPECT_THAT(settled_pairs(report), ElementsAre(&report.pairs[1]));
  report.pairs.pop_back();
  for (const char* format : {"console", "markdown", "html"}) {
    EXPECT_THAT(format_named(format).render(report), Not(HasSubstr("nan")));
  }
}

TEST(PairsInsideAHost, StayOutOfTheHostMapAndHaveSeriesOfTheirOwn) {
  Report report = diagnosed_fabric({2, 2, 1});
  const Texts before = lines_of(fabric_tables(report, 10, kFixedUnits).at(1));
  for (const int rank : {0, 1}) {
    report.pairs.push_back({.from = "n1",
                            .to = "n1",
                            .from_rank = rank,
                            .to_rank = 1 - rank,
                            .rail = 0,
                            .test = "probe inside a host",
                            .bandwidth_gbytes_s = 300});
  }
  const PairMatrix matrix = pair_matrix(report, 10, kFixedUnits);
  EXPECT_TRUE(matrix.one_test);
  EXPECT_EQ(matrix.at(0, 0).state, CellState::untested);
  EXPECT_EQ(lines_of(fabric_tables(report, 10, kFixedUnits).at(1)), before);
  EXPECT_THAT(format_named("prometheus").render(report),
              AllOf(HasSubstr("a host\",from_rank=\"0\",to_rank=\"1\"} 300000000000\n"),
                    HasSubstr("a host\",from_rank=\"1\",to_rank=\"0\"} 300000000000\n")));
}

TEST(FabricTables, GiveEachSwitchItsSpeedsAndFailures) {
  Report report = diagnosed_fabric({6, 1, 3});
  for (const int round : {10, 11}) {
    add_loaded(report, 0, 2, round, 12);
    add_loaded(report, 3, 5, round, 8);
  }
  repeat(report, 0, 3, PairStatus::wrong);
  repeat(report, 1, 2, PairStatus::dead);
  const std::vector<Table> tables = fabric_tables(report, 10, kFixedUnits);
  ASSERT_EQ(tables.size(), 1U);
  EXPECT_THAT(lines_of(tables[0]),
              ElementsAre("switch hosts uplinks inside outward loaded total dead wrong finding",
                          "leaf1 2 4 40.000 30.000 12.000 20.000 0 1",
                          "leaf2 2 4 40.000 10.000 - - 1 0 slow_switch",
                          "leaf3 2 4 40.000 30.000 - - 1 0"));
}

TEST(FabricTables, ShowTheSlowerDirectionOutward) {
  Report report = diagnosed_fabric({4, 1, 2});
  for (PairMeasurement& pair : report.pairs) {
    if (*pair.from_rank % 2 == 1) pair.bandwidth_gbytes_s = 40;
  }
  EXPECT_THAT(lines_of(fabric_tables(report, 10, kFixedUnits).at(0)),
              Contains("leaf2 2 4 40.000 10.000 0 0 slow_switch"));
}

TEST(FabricTables, GiveEachRailARowWithOrWithoutATopology) {
  Report report = diagnosed_fabric({4, 2, 2});
  report.findings = {make_finding(Reason::layer_slow)};
  report.findings[0].subject = {SubjectType::rail, "1"};
  EXPECT_THAT(lines_of(fabric_tables(report, 10, kFixedUnits).at(1)),
              ElementsAre("rail hosts inside outward dead wrong finding", "0 4 40.000 30.000 0 0",
                          "1 4 40.000 10.000 0 0 slow_link"));
  report.topology.reset();
  EXPECT_THAT(lines_of(fabric_tables(report, 10, kFixedUnits).at(0)),
              ElementsAre("rail hosts median dead wrong finding", "0 4 30.000 0 0",
                          "1 4 10.000 0 0 slow_link"));
}

TEST(FabricTables, StartWithTheNamedRowsWhenTheyAreCut) {
  Report report = diagnosed_fabric({8, 1, 8});
  report.findings.push_back(make_finding(Reason::slower_tier));
  report.findings.back().subject = {SubjectType::network_switch, "leaf8"};
  const Table table = fabric_tables(report, 3, kFixedUnits).at(0);
  Texts names;
  for (const Row& row : table.rows) names.push_back(row.cells[0]);
  EXPECT_THAT(names, ElementsAre("leaf2", "leaf8", "leaf1"));
}

TEST(FabricTables, NameAnInferredLeafByItsHosts) {
  Report report = diagnosed_fabric({});
  report.topology->source = kInferredTopology;
  const Row row = fabric_tables(report, 10, kFixedUnits).at(0).rows.at(1);
  EXPECT_EQ(row.cells[0], "n[2,4,6]");
  EXPECT_EQ(row.tone, Tone::bad);
}

TEST(FabricTables, AppearInEachFormatForPeopleWithNamesAsText) {
  Report report = diagnosed_fabric({});
  report.diagnosis->path = ProbePath::nvlink;
  report.diagnosis->bisection = {10, 40, 5, 12.5};
  report.topology->attachments[0].leaf = "<script>\x1b";
  for (const char* format : {"console", "markdown", "html"}) {
    EXPECT_THAT(format_named(format).render(report),
                AllOf(HasSubstr("Switches"), HasSubstr("over multi-node NVLink"),
                      HasSubstr("25.0%"), HasSubstr("12.5 us"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_THAT(format_named("html").render(report), Not(HasSubstr("<script>")));
}

TEST(FabricInText, FitsTheConsole) {
  for (const int racks : {2, 16, 70}) {
    const std::string text = format_named("console").render(diagnosed_fabric({70, 1, racks}));
    expect_lines_fit(text, 100);
  }
}

TEST(ProbeRecords, AreInTheCsvOnlyWhenThereAreSome) {
  Report report{.pairs = {{.from = "a", .to = "b"}}};
  EXPECT_THAT(format_named("csv").render(report), HasSubstr(",bandwidth_gbytes_s\n"));
  report.pairs[0].load = ProbeLoad::bisection;
  report.pairs[0].samples_us = {1.5, 2};
  EXPECT_THAT(format_named("csv").render(report),
              AllOf(HasSubstr(",bandwidth_gbytes_s,load,at_s,samples_us,"),
                    HasSubstr(",bisection,,1.5 2,")));
}

TEST(ProbeRecords, AreLeftOutOfTheJsonWhenEmptyButReleasedFieldsAreNot) {
  const Report report{.pairs = {{.from = "a", .to = "b"}}};
  EXPECT_THAT(format_named("json").render(report),
              HasSubstr(R"("detail": null, "timed_out": null, "load": "pairs"})"));
}

TEST(ProbeRecords, ComeBackWholeFromPiecesOfAnySize) {
  const std::string text = format_named("json").render(diagnosed_fabric({4, 2, 2}));
  for (const std::size_t size : {1U, 7U, 4096U}) {
    std::size_t next = 0;
    const std::vector<Report> read = parse_json_reports(
        [&] { return text.substr(std::min(std::exchange(next, next + size), text.size()), size); });
    EXPECT_EQ(render_json(read), text);
    EXPECT_EQ(read.at(0).pairs.at(0).samples_us.size(), 5U);
  }
}

}  // namespace
}  // namespace collbench
