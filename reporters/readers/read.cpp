#include "reporters/readers/read.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"
#include "reporters/json/json.hpp"
#include "reporters/readers/deaths.hpp"
#include "reporters/readers/imb.hpp"
#include "reporters/readers/nccl_tests_json.hpp"
#include "reporters/readers/nccl_tests_text.hpp"
#include "reporters/readers/osu.hpp"
#include "reporters/readers/pytorch/job_file.hpp"
#include "reporters/readers/rccl_tests_json.hpp"

namespace collbench {
namespace logs {
namespace {

/// Figures, of which one has decimals, and at most a label before them and a verdict after.
bool looks_like_a_row(Words words) {
  const auto figures = static_cast<std::size_t>(std::ranges::count_if(words, is_number));
  const bool has_decimals = std::ranges::any_of(words, [](std::string_view word) {
    return word.find('.') != std::string_view::npos && number<double>(word);
  });
  return has_decimals && figures >= 2 && figures + 1 >= words.size();
}

/// A launcher's message, as in "node2: rank 3 died", may land in the middle of a row.
bool has_message_inside(const Line& line) {
  return std::ranges::any_of(line.words(),
                             [](std::string_view word) { return word.ends_with(':'); });
}

/// What comes before the first test. LSF puts its report of a job's end there.
struct Preface {
  std::optional<Death> death;
  UnknownRows unknown_rows;

  void add_to(std::vector<LoggedTest>& tests) && {
    if (tests.empty()) return;
    UnknownRows& rows = tests.front().unknown_rows;
    if (unknown_rows.count > 0) rows = {rows.count + unknown_rows.count, unknown_rows.first};
    if (!death) return;
    Log lost;
    lost.start(tests.front().tool).death = std::move(death);
    tests.insert(tests.begin(), std::move(lost.tests.front()));
  }
};

void look_for_death(const Line& line, Log& log, Preface& preface) {
  const DeathSign sign = death_sign_in(line);
  if (sign == DeathSign::none) return;
  if (!log.tests.empty()) {
    const bool is_harmless = sign == DeathSign::of_a_running_test && log.tests.back().footers > 0;
    if (!is_harmless) log.record_death(line.text());
  } else if (sign == DeathSign::of_the_job && !preface.death) {
    preface.death = death_told_by(line.text());
  }
}

std::vector<LoggedTest> read_lines(std::string_view text) {
  Log log;
  Preface preface;
  NcclTestsReader nccl_tests(log);
  OsuReader osu(log);
  ImbReader imb(log);
  Line line;
  while (!text.empty()) {
    line.take_from(text);
    if (line.words().empty()) continue;
    const bool known = nccl_tests.read(line) || osu.read(line) || imb.read(line);
    if (!known || has_message_inside(line)) look_for_death(line, log, preface);
    if (!known && looks_like_a_row(line.words())) {
      (log.tests.empty() ? preface.unknown_rows : log.tests.back().unknown_rows).add(line.words());
    }
    if (log.tests.empty()) continue;
    auto& started_at = log.tests.back().report.run.started_at;
    if (!started_at) started_at = line.utc_time();
  }
  nccl_tests.finish();
  log.separate_memory_kinds();
  std::move(preface).add_to(log.tests);
  return std::move(log.tests);
}

/// Empty for our own JSON.
std::optional<std::vector<LoggedTest>> read_tests(std::string_view text) {
  if (!is_json(text)) return read_lines(text);
  if (is_nccl_tests_json(text)) return std::vector{read_nccl_tests_json(text)};
  if (is_rccl_tests_json(text)) return std::vector{read_rccl_tests_json(text)};
  return std::nullopt;
}

std::vector<Report> reports_in(const std::string& text, const LogFacts& facts) {
  std::optional<std::vector<LoggedTest>> tests = read_tests(text);
  if (!tests) return parse_json_reports(text);
  std::vector<Report> reports;
  for (LoggedTest& test : *tests) reports.push_back(to_report(std::move(test), facts));
  if (reports.empty()) {
    throw UsageError(
        "it has no rows of results. Use collbench's JSON report, or the output of nccl-tests, "
        "rccl-tests, OSU or IMB.");
  }
  return reports;
}

}  // namespace
}  // namespace logs

// A log may start with a bracket too: "[1,0]<stdout>:".
bool is_json(std::string_view text) {
  text = trim(text.substr(text.starts_with("\uFEFF") ? 3 : 0));
  if (text.starts_with('[')) text = trim(text.substr(1));
  return text.starts_with('{');
}

std::vector<Report> parse_reports(std::string_view bytes, const LogFacts& facts) {
  try {
    return logs::reports_in(decode_text(bytes), facts);
  } catch (const UsageError&) {
    if (bytes.starts_with("\x1F\x8B")) {
      throw UsageError(
          "it is gzipped. Unpack it first. If it is a PyTorch job's trace, dump or log, pass it to "
          "'collbench postmortem'.");
    }
    if (!pytorch::looks_like_job_file(bytes)) throw;
    throw UsageError(
        "it is a PyTorch job's dump, trace or log. Pass it to 'collbench postmortem'.");
  }
}

}  // namespace collbench
