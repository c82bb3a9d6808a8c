#include "reporters/formats.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <locale>
#include <set>

#include "collectives/core/text.hpp"
#include "line_width.hpp"
#include "reporters/writers/console.hpp"
#include "reporters/writers/pair_matrix.hpp"
#include "sample_reports.hpp"

namespace collbench {
namespace {

using samples::healthy;
using samples::measured;
using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string render(std::string_view format, const Report& report) {
  return format_named(format).render(report);
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

constexpr std::array kAllFormats{"console", "summary", "json",  "markdown",
                                 "html",    "csv",     "junit", "prometheus"};
constexpr std::array kFormatsForPeople{"console", "markdown", "html"};

/// All pairs of the hosts n1, n2 and so on at 10 GB/s, but for the last host's at 5.
Report diagnosed(int hosts) {
  const auto name = [](int number) { return fmt::format("n{}", number); };
  Report report{.findings = {{.kind = FindingKind::slow_host, .hosts = {name(hosts)}}},
                .diagnosis = Diagnosis{.depth = "full", .drain = {name(hosts)}}};
  for (int from = 1; from <= hosts; ++from) {
    for (int to = 1; to <= hosts; ++to) {
      if (from == to) continue;
      const double bandwidth = from == hosts || to == hosts ? 5 : 10;
      report.pairs.push_back({.from = name(from), .to = name(to), .bandwidth_gbytes_s = bandwidth});
    }
  }
  set_status(report);
  return report;
}

Report compared() {
  Report report = healthy();
  report.comparison =
      Comparison{.cases = {{report.results[1].case_id, CaseVerdict::regressed, 100, 200, 1, 0.125},
                           {"quick", CaseVerdict::improved, 4, 2, -0.5, 0.2},
                           {"gone", CaseVerdict::missing, 4}},
                 .changes = {{"NCCL_ALGO", std::nullopt, "Tree"}}};
  report.findings = {{.kind = FindingKind::regression, .case_id = report.results[1].case_id}};
  set_status(report);
  return report;
}

TEST(Formats, AreFoundByNameAndByEnding) {
  for (const char* name : kAllFormats) {
    const Format& format = format_named(name);
    EXPECT_EQ(&format_for_file("a.b/report" + std::string(format.extension)), &format);
  }
  EXPECT_EQ(format_for_file("REPORT.MD").name, "markdown");
  EXPECT_THROW(format_for_file("json"), UsageError);
  EXPECT_THROW(format_named("yaml"), UsageError);
}

TEST(Formats, NeverShowAnUnfinishedRunAsPassed) {
  const std::map<std::string, std::pair<std::string, std::string>> signs{
      {"console", {"PASSED", "INCOMPLETE"}},
      {"summary", {"PASSED", "INCOMPLETE"}},
      {"markdown", {"PASSED", "INCOMPLETE"}},
      {"html", {"PASSED", "INCOMPLETE"}},
      {"csv", {"passed,0,collbench", "incomplete,4,collbench"}},
      {"junit", {R"(failures="0")", R"(failures="1")"}},
      {"prometheus", {"} 1\n# HELP collbench_run_status", R"(status="incomplete"} 1)"}}};
  Report cut_off = healthy();
  cut_off.status = Status::incomplete;
  cut_off.exit_code = 4;
  Report empty = cut_off;
  empty.results.clear();
  for (const auto& [format, sign] : signs) {
    const auto& [good, bad] = sign;
    EXPECT_THAT(render(format, healthy()), AllOf(HasSubstr(good), Not(HasSubstr(bad))));
    EXPECT_THAT(render(format, cut_off), AllOf(HasSubstr(bad), Not(HasSubstr(good))));
    EXPECT_THAT(render(format, empty), AllOf(HasSubstr(bad), Not(HasSubstr(good))));
  }
  for (const char* format : kFormatsForPeople) {
    EXPECT_THAT(format_named(format).render_all(std::vector{cut_off, healthy()}),
                HasSubstr("FAILED: 1 of 2 reports"));
  }
}

TEST(Formats, IgnoreTheLocale) {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  for (const char* format : kAllFormats) {
    const std::string plain = render(format, compared());
    const std::locale before = std::locale::global({std::locale::classic(), new Commas});
    EXPECT_EQ(render(format, compared()), plain);
    std::locale::global(before);
  }
}

TEST(Formats, WriteValidTextWithNoControlCharacters) {
  const Report report = samples::full("a\x1b[2J\xC2\x9B\r\nPASSED\xFF\u202E\u202C");
  for (const char* format : kAllFormats) {
    const std::string text = format_named(format).render_all(std::vector{report, report});
    EXPECT_EQ(valid_utf8(text), text) << format;
    for (const char* raw : {"\x1b", "\xC2\x9B", "\r", "\nPASSED", "\u202E\u202C"}) {
      EXPECT_EQ(text.find(raw), text.npos) << format;
    }
  }
  EXPECT_THAT(render("console", report), HasSubstr("a\\x1b[2J\\x9b"));
}

TEST(Formats, KeepUsersTextFromBecomingMarkup) {
  const Report report = samples::full("=<q>|\"[x](y),_z_ @a");
  Report unfenced = report;
  unfenced.pairs.clear();
  EXPECT_THAT(render("markdown", unfenced),
              AllOf(HasSubstr(R"(=&lt;q&gt;\|"\[x\](y),\_z\_ @<!-- -->a)"), Not(HasSubstr("<q>"))));
  EXPECT_THAT(render("html", report), Not(HasSubstr("<q>")));
  EXPECT_THAT(render("junit", report), Not(HasSubstr("<q>")));
  EXPECT_THAT(render("csv", report),
              AllOf(HasSubstr(R"(,"'=<q>|""[x](y),_z_ @a",)"), Not(ContainsRegex(",\"?="))));
  EXPECT_THAT(render("prometheus", report), HasSubstr(R"(backend="=<q>|\"[x](y),_z_ @a")"));
}

TEST(Formats, PrintNoNumberThatIsNotFinite) {
  for (const double odd : {double{NAN}, double{INFINITY}, 0.0, -1.0, 1e300}) {
    Report report = diagnosed(20);
    report.pairs[0].bandwidth_gbytes_s = odd;
    report.results = {measured(0, 1), measured(8, odd), measured(16, 1), measured(UINT64_MAX, 1)};
    for (const char* format : kAllFormats) {
      const std::string text = render(format, report);
      for (const char* word : {"nan", "inf ", "inf,", "inf\n", "inf%"}) {
        EXPECT_EQ(text.find(word), text.npos) << format << " " << odd;
      }
    }
  }
}

TEST(Formats, ShowAnotherToolsMeans) {
  Report report{.run = {.tool = "osu"}};
  for (const std::uint64_t bytes : {4U, 4096U}) {
    const CaseKey key{.collective = "broadcast", .bytes = bytes};
    report.results.push_back({.case_id = case_id(key), .key = key, .time_us = {.mean = 12.5}});
  }
  EXPECT_THAT(render("console", report), AllOf(HasSubstr("mean us"), HasSubstr("12.50")));
  for (const char* format : {"markdown", "html"}) {
    EXPECT_THAT(render(format, report), AllOf(HasSubstr("mean"), HasSubstr("12.5 us")));
  }
  EXPECT_EQ(occurrences(render("html", report), "<svg"), 2U);
  EXPECT_THAT(render("prometheus", report), HasSubstr("} 1.25e-05\n"));
}

TEST(Formats, ShowAComparisonWorstFirst) {
  for (const char* format : kFormatsForPeople) {
    const std::string text = render(format, compared());
    std::size_t at = 0;
    for (const char* next : {"+100%", "12.5%", "-50.0%", "gone", "NCCL_ALGO"}) {
      at = text.find(next, at);
      ASSERT_NE(at, text.npos) << format << " " << next;
    }
  }
  EXPECT_THAT(render("csv", compared()),
              AllOf(HasSubstr(",regressed,100,200,1,0.125\n"), HasSubstr(",improved,4,2,-0.5,")));
  EXPECT_THAT(render("junit", compared()),
              HasSubstr(R"(tests="5" failures="2" errors="0" skipped="1")"));
  EXPECT_THAT(render("prometheus", compared()),
              ContainsRegex("case_regressed[^\n]*1048576/out/world\"} 1\n"));
}

TEST(Formats, ShowADiagnosis) {
  const Report report = diagnosed(6);
  EXPECT_THAT(render("console", report),
              AllOf(HasSubstr("10.0  5.00*  n1\n"), EndsWith("n6 <\n\nHosts to drain: n6\n")));
  EXPECT_THAT(render("markdown", report), HasSubstr("Hosts to drain: n6"));
  EXPECT_THAT(render("html", report), HasSubstr("n6 → n1: 5 GB/s, 50.0% of the median"));
  EXPECT_EQ(occurrences(render("csv", report), "\npair,"), 30U);
  EXPECT_THAT(render("junit", report), HasSubstr(R"(name="slow_host n6"><failure)"));
  EXPECT_THAT(render("prometheus", report), AllOf(HasSubstr("host_drain{host=\"n6\"} 1\n"),
                                                  HasSubstr("host_drain{host=\"n5\"} 0\n")));
}

TEST(Formats, StaySmallWith256Hosts) {
  const Report report = diagnosed(256);
  const std::string console = render("console", report);
  EXPECT_THAT(console,
              AllOf(ContainsRegex("64 of[ \n]+256"), HasSubstr("...5  n2\n"), HasSubstr("n256 <")));
  expect_lines_fit(console, 100);
  EXPECT_LT(render("html", report).size(), 200'000U);
}

TEST(PairMatrix, ShowsTheBestAttemptOfTheWorstRail) {
  Report report = diagnosed(10);
  const auto add = [&](const char* to, PairStatus status, double bandwidth,
                       std::optional<int> rail) {
    report.pairs.push_back(
        {.from = "n1", .to = to, .rail = rail, .status = status, .bandwidth_gbytes_s = bandwidth});
  };
  add("n2", PairStatus::passed, 1, std::nullopt);
  add("n3", PairStatus::passed, 2, 1);
  add("n4", PairStatus::wrong, 1, std::nullopt);
  add("n5", PairStatus::dead, 0, 1);
  add("n10", PairStatus::failed, 0, 1);
  const PairMatrix matrix = pair_matrix(report, 10, kFixedUnits);
  EXPECT_EQ(matrix.names.back(), "n10");
  EXPECT_EQ(matrix.at(0, 1).share, 1);
  EXPECT_EQ(matrix.at(0, 2).share, 0.2);
  EXPECT_EQ(matrix.at(2, 0).share, 1);
  EXPECT_EQ(matrix.at(0, 3).state, CellState::wrong);
  EXPECT_EQ(matrix.at(0, 4).state, CellState::dead);
  EXPECT_EQ(matrix.at(0, 9).share, 0.5);
}

TEST(PairMatrix, ComparesWithTheHealthyPairsWhenHalfAreSlow) {
  const Report report{.pairs = {{.from = "a", .to = "b", .bandwidth_gbytes_s = 10},
                                {.from = "b", .to = "a", .bandwidth_gbytes_s = 7.5}}};
  EXPECT_EQ(pair_matrix(report, 10, kFixedUnits).at(1, 0).share, 0.75);
}

TEST(PairMatrix, NamesTheRanksOfALoneHost) {
  const Report report{.pairs = {{.from = "a",
                                 .to = "a",
                                 .from_rank = 0,
                                 .to_rank = 1,
                                 .directed = false,
                                 .bandwidth_gbytes_s = 3}}};
  const PairMatrix matrix = pair_matrix(report, 10, kFixedUnits);
  EXPECT_THAT(matrix.names, testing::ElementsAre("rank 0", "rank 1"));
  EXPECT_EQ(matrix.at(1, 0).gbytes_s, 3);
}

TEST(Prometheus, UsesBaseUnitsAndRepeatsNoSeries) {
  Report report = healthy();
  report.run.labels = {{"a-b", "1"}, {"a.b", "2"}, {"op", "3"}, {"9", "4"}};
  const std::string one = render("prometheus", report);
  EXPECT_THAT(one, HasSubstr(R"(label_9="4",a_b="1",a_b_="2",label_op="3"} 1769850000)"));
  EXPECT_THAT(
      one, AllOf(HasSubstr("} 0.0002\n"), HasSubstr("} 5242880000\n"), Not(HasSubstr("report="))));

  const std::string two = format_named("prometheus").render_all(std::vector{report, report});
  EXPECT_EQ(occurrences(two, "\ncollbench_"), 2 * occurrences(one, "\ncollbench_"));
  std::set<std::string_view> seen;
  for (const auto line : split(two, '\n')) EXPECT_TRUE(seen.insert(line).second) << line;
}

TEST(Markdown, OpensWithTheVerdictAndFoldsAllButFailures) {
  Report report = healthy();
  for (std::uint64_t i = 1; i <= 50'000; ++i) {
    report.results.push_back(measured(i, 1, std::to_string(i / 100)));
  }
  report.results.back().status = ResultStatus::wrong;
  set_status(report);
  const std::string text = render("markdown", report);
  EXPECT_THAT(text.substr(0, text.find("<details>")),
              AllOf(testing::StartsWith("## ❌ WRONG DATA"), HasSubstr("| **48.8 KiB** |")));
  EXPECT_LT(text.find("<details>"), 1000U);
  EXPECT_LT(text.size(), 1U << 20);
  EXPECT_NE(text.find("more cases."), text.npos);
}

TEST(Html, OverlaysReportsAndDrawsTheirTrend) {
  std::vector reports(3, healthy());
  reports[0].run.started_at = "2026-02-20T09:00:00Z";
  reports[1].run.started_at = "2026-02-10T09:00:00Z";
  const std::string html = format_named("html").render_all(reports);
  EXPECT_THAT(html, HasSubstr("The latest, 2026-02-20"));
  EXPECT_THAT(html, HasSubstr("Bus bandwidth, at 1 MiB, by start"));
  EXPECT_EQ(occurrences(html, "<polyline"), 2U + 2 * 3);
}

TEST(Console, StreamsWhatItRendersWhole) {
  Report report = healthy();
  report.results.push_back(measured(8, 3, "max"));
  std::string streamed = console_opening(report, Colour::off);
  for (std::size_t i = 0; i < report.results.size(); ++i) {
    streamed += console_row(report, i, Colour::off);
  }
  streamed += console_closing(report, Colour::off);
  EXPECT_EQ(streamed, render("console", report));
  EXPECT_EQ(occurrences(streamed, "median us"), 2U);
  EXPECT_THAT(streamed, ContainsRegex("1 MiB +200.00 +2.0% .* 5.243 +5.243 +passed"));
  EXPECT_THAT(streamed, EndsWith("PASSED: 3 cases passed; mpi backend\n"));
}

TEST(Console, GivesAReasonOnce) {
  Report report = healthy();
  for (Result& result : report.results) {
    result.support = "emulated";
    result.emulation = "through float32";
    result.status = ResultStatus::unchecked;
    result.reason = "checking is off";
  }
  const std::string text = render("console", report);
  EXPECT_EQ(occurrences(text, "emulated: through float32"), 1U);
  EXPECT_EQ(occurrences(text, "unchecked: checking is off"), 1U);
}

TEST(Console, CapsFindingsButKeepsEachKind) {
  Report report = healthy();
  const std::string message = "a long message that has to be broken between words, ";
  report.findings.assign(99, {.kind = FindingKind::wrong_data, .message = message + message});
  report.findings.push_back({.kind = FindingKind::hang, .message = "rank 1 is stuck"});
  set_status(report);
  const std::string text = render("console", report);
  EXPECT_THAT(text, HasSubstr("rank 1 is stuck"));
  EXPECT_THAT(text, HasSubstr("80 more findings"));
  EXPECT_THAT(text,
              EndsWith("WRONG DATA: 2 cases completed; mpi backend; 100 errors; exit code 6\n"));
  expect_lines_fit(text, 80);
}

}  // namespace
}  // namespace collbench
