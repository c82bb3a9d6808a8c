#include "reporters/formats.hpp"

#include <gmock/gmock.h>

#include "collectives/core/text.hpp"
#include "reporters/console.hpp"
#include "sample_reports.hpp"

namespace collbench {
namespace {

using samples::healthy;
using samples::measured;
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

TEST(Console, StreamsWhatItRendersWhole) {
  Report report = healthy();
  report.results.push_back(measured(8, 3, "max"));
  std::string streamed = console_opening(report);
  for (std::size_t i = 0; i < report.results.size(); ++i) streamed += console_row(report, i);
  streamed += console_closing(report);
  EXPECT_EQ(streamed, render("console", report));
  EXPECT_EQ(occurrences(streamed, "median us"), 2U);
  EXPECT_THAT(streamed, testing::ContainsRegex("1 MiB +200.00 +2.0% .* 5.243 +5.243 +passed"));
  EXPECT_THAT(streamed, EndsWith("PASSED: 3 cases passed\n"));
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
  settle(report);
  const std::string text = render("console", report);
  EXPECT_THAT(text, HasSubstr("rank 1 is stuck"));
  EXPECT_THAT(text, HasSubstr("80 more findings"));
  EXPECT_THAT(text, EndsWith("WRONG DATA: 2 cases passed; 100 errors; exit code 6\n"));
  for (const auto line : split(text, '\n')) EXPECT_LE(line.size(), 100U) << line;
}

TEST(Console, SpellsOutTerminalEscapes) {
  const std::string text = render("console", samples::full("a\x1b[2J\xC2\x9B\r\nPASSED"));
  EXPECT_THAT(text, HasSubstr("a\\x1b[2J\\x9b"));
  for (const char* raw : {"\x1b", "\x9B", "\r", "\nPASSED"}) EXPECT_THAT(text, Not(HasSubstr(raw)));
}

}  // namespace
}  // namespace collbench
