#include "reporters/readers/log_findings.hpp"

#include <algorithm>
#include <set>

#include "collectives/core/text.hpp"

namespace collbench::logs {
namespace {

Finding limit(Severity severity, std::string message, std::string advice) {
  return {.kind = FindingKind::limited,
          .severity = severity,
          .message = std::move(message),
          .advice = std::move(advice)};
}

std::string test_name(const LoggedTest& test) {
  return test.collective ? fmt::format("The {} test", *test.collective) : "The test";
}

std::string progress(const Report& report) {
  if (report.results.empty()) return "before its first result";
  return "after " + report.results.back().case_id;
}

std::optional<Finding> wrong_data(const LoggedTest& test) {
  std::vector<const Result*> wrong;
  for (const Result& result : test.report.results) {
    if (result.status == ResultStatus::wrong) wrong.push_back(&result);
  }
  if (wrong.empty() && !test.says_wrong) return std::nullopt;
  Finding finding{
      .kind = FindingKind::wrong_data,
      .message = "The log says that its check of the data failed.",
      .advice = "Run 'collbench diagnose' on these hosts to find the one that corrupts."};
  if (wrong.empty()) return finding;
  finding.case_id = wrong.front()->case_id;
  finding.message =
      fmt::format("The log shows wrong data in {}: {}{}.", counted(wrong.size(), "case"),
                  wrong.front()->case_id, wrong.size() > 1 ? " to " + wrong.back()->case_id : "");
  return finding;
}

Finding several_worlds(const Report& report) {
  std::set<std::string> hosts;
  for (const RankInfo& rank : report.ranks) hosts.insert(rank.host);
  return {.kind = FindingKind::launcher_mismatch,
          .hosts = {hosts.begin(), hosts.end()},
          .message =
              "Several processes each ran as Rank 0 of a world of their own, so the log holds "
              "separate runs, interleaved, and nothing was sent between them.",
          .advice = "Build the tests with MPI=1, and start them with the launcher of that MPI."};
}

Finding death(const LoggedTest& test, const std::string& line) {
  return {
      .kind = test.timed_out ? FindingKind::hang : FindingKind::failed_test,
      .message = fmt::format("{} {} {}: {}", test_name(test), test.timed_out ? "timed out" : "died",
                             progress(test.report), line),
      .advice = "Run 'collbench diagnose' on these hosts to find the cause."};
}

Finding cut_off(const LoggedTest& test) {
  return {.kind = FindingKind::failed_test,
          .message = fmt::format("{} has no end in the log, which stops {}.", test_name(test),
                                 progress(test.report)),
          .advice = "Run it again. If it did finish and only the footer is lost, add --complete."};
}

void add_limits(LoggedTest& test) {
  Report& report = test.report;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(report.results, holds); };
  if (any([](const Result& result) { return result.key.strategy == kSizePerRank; })) {
    report.findings.push_back(
        limit(Severity::warning,
              "The log gives no rank count, so its sizes are still those of one rank's part.",
              "Add --ranks N to get whole sizes and bandwidths."));
  }
  if (report.run.world_size == 1) {
    report.findings.push_back(
        limit(Severity::warning, "The test ran on one rank, so it sent nothing.",
              "If you started more, use the launcher of the MPI that it was built with."));
  }
  if (any([](const Result& result) { return !result.time_us.mean && result.algbw_gbytes_s; })) {
    report.findings.push_back(limit(Severity::warning,
                                    "The log has the time to enqueue a call (-C 1), not to finish "
                                    "it, so only its bandwidths are kept.",
                                    "Run it without -C to get times that can be compared."));
  }
  if (test.broken_rows > 0) {
    report.findings.push_back(
        limit(Severity::warning,
              fmt::format("{} could not be read in full.", counted(test.broken_rows, "row")),
              "Keep other output out of the table, for instance with NCCL_DEBUG_FILE."));
  }
  if (test.empty_rows > 0) {
    report.findings.push_back(limit(Severity::note,
                                    fmt::format("Left out {} of size 0, where nothing is sent.",
                                                counted(test.empty_rows, "row")),
                                    "Start the sweep at a larger size to avoid them."));
  }
}

}  // namespace

Finding unnamed_collective(const std::optional<std::string>& deduced) {
  if (deduced) {
    return limit(Severity::note,
                 fmt::format("The log names no collective, but its table fits only {}.", *deduced),
                 "--collective NAME says otherwise.");
  }
  return limit(Severity::warning, "The log names no collective, and its table fits several.",
               "Add --collective NAME, so that its cases match those of other runs.");
}

Report judged(LoggedTest test) {
  Report& report = test.report;
  if (const auto finding = wrong_data(test)) report.findings.push_back(*finding);
  if (test.several_worlds) report.findings.push_back(several_worlds(report));
  if (test.death) report.findings.push_back(death(test, *test.death));
  if (test.says_slow) {
    report.findings.push_back(
        {.kind = FindingKind::below_expectation,
         .message = "The log says that its bus bandwidth is too low.",
         .advice = "Run 'collbench diagnose' on these hosts to find the slow one."});
  }
  add_limits(test);
  set_status(report);

  const bool otherwise_fine = report.status == Status::passed || report.status == Status::slow;
  const bool measured = std::ranges::any_of(
      report.results, [](const Result& result) { return result.status != ResultStatus::skipped; });
  if (test.death || (test.has_ended() && measured)) return std::move(report);
  report.findings.push_back(cut_off(test));
  if (test.footers > 0) {
    report.findings.back().message = test_name(test) + " measured nothing.";
    report.findings.back().advice = "Run it again with other sizes.";
  }
  set_status(report);
  if (otherwise_fine && test.footers == 0) report.status = Status::incomplete;
  return std::move(report);
}

}  // namespace collbench::logs
