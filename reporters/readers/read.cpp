#include "reporters/readers/read.hpp"

#include <algorithm>
#include <array>

#include "collectives/core/text.hpp"
#include "reporters/json/json.hpp"
#include "reporters/readers/imb.hpp"
#include "reporters/readers/nccl_tests_json.hpp"
#include "reporters/readers/nccl_tests_text.hpp"
#include "reporters/readers/osu.hpp"

namespace collbench {
namespace {

using namespace logs;

/// A log may start with a bracket too: "[1,0]<stdout>:".
bool is_json(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[')) text = trim(text.substr(1));
  return text.starts_with('{');
}

/// What launchers, schedulers and shells print when a job is lost.
bool tells_of_death(const Line& line) {
  constexpr auto kSigns = std::to_array<std::string_view>(
      {"exited on signal", "MPI_ABORT was invoked", "BAD TERMINATION", "non-zero exit code",
       "non-zero status", "srun: error:", "Segmentation fault", "Bus error", "CANCELLED AT",
       "(core dumped)", "Fatal error in", "An error occurred in MPI", "Caught signal",
       "lost communication with a remote daemon", "daemon has unexpectedly failed",
       "time limit for job execution", "oom_kill event", "oom-kill event"});
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return line.has(sign); });
}

std::vector<LoggedTest> read_lines(std::string_view text) {
  Log log;
  NcclTestsReader nccl_tests(log);
  OsuReader osu(log);
  ImbReader imb(log);
  Line line;
  while (!text.empty()) {
    line.take_from(text);
    if (line.words().empty()) continue;
    const bool known = nccl_tests.read(line) || osu.read(line) || imb.read(line);
    if (log.tests.empty()) continue;
    if (!known && tells_of_death(line)) log.record_death(line.text());
    auto& started_at = log.tests.back().report.run.started_at;
    if (!started_at) started_at = line.utc_time();
  }
  nccl_tests.finish();
  return std::move(log.tests);
}

std::vector<LoggedTest> read_tests(std::string_view text) {
  if (is_json(text)) return {read_nccl_tests_json(text)};
  return read_lines(text);
}

}  // namespace

std::vector<Report> parse_reports(std::string_view bytes, const LogFacts& facts) {
  const std::string text = decode_text(bytes);
  if (is_json(text) && !is_nccl_tests_json(text)) return parse_json_reports(text);
  std::vector<Report> reports;
  for (LoggedTest& test : read_tests(text)) reports.push_back(to_report(std::move(test), facts));
  if (reports.empty()) {
    throw UsageError(
        "it has no rows of results. Give collbench's JSON report, or the output of nccl-tests, "
        "rccl-tests, OSU or IMB.");
  }
  return reports;
}

}  // namespace collbench
