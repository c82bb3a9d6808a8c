#include <fmt/format.h>

#include <unordered_map>

#include "reporters/escape.hpp"
#include "reporters/writers/shown_findings.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostFindingsInVerdict = 50;

enum class Outcome : std::uint8_t { passed, failure, error, skipped };

struct TestCase {
  std::string group;
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string message;
  std::vector<std::string> lines;
};

class OutcomeCounts {
 public:
  void add(Outcome outcome) { ++counts_[outcome]; }

  std::string attributes() {
    std::size_t tests = 0;
    for (const auto& entry : counts_) tests += entry.second;
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests,
                       counts_[Outcome::failure], counts_[Outcome::error],
                       counts_[Outcome::skipped]);
  }

 private:
  std::map<Outcome, std::size_t> counts_;
};

void add_finding(TestCase& test, const ShownFinding& finding) {
  test.lines.push_back(fmt::format("{}: {}", finding.title, finding.message));
  for (const std::string& line : finding.lines()) test.lines.push_back("  " + line);
}

/// It fails whenever the report does, even if every case that ran has passed.
TestCase verdict_test(const Report& report) {
  TestCase test{"collbench", "verdict", passed(report) ? Outcome::passed : Outcome::failure,
                verdict_line(report)};
  test.lines.push_back(test.message);
  if (report.diagnosis) test.lines.push_back(describe_drain(*report.diagnosis));
  for (const ShownFinding& finding : show_findings(report, kMostFindingsInVerdict).shown) {
    add_finding(test, finding);
  }
  return test;
}

TestCase result_test(const Result& result) {
  TestCase test{"collbench." + result.key.collective, result.case_id};
  test.message = name_in(kResultStatuses, result.status);
  if (result.reason) test.message += ": " + *result.reason;
  if (failed(result)) {
    test.outcome = result.status == ResultStatus::wrong ? Outcome::failure : Outcome::error;
  } else if (result.status == ResultStatus::skipped) {
    test.outcome = Outcome::skipped;
  } else {
    std::string line = test.message + "; " + format_microseconds(result.time_us.typical()) + " us";
    if (result.busbw_gbytes_s) {
      line += ", busbw " + format_bandwidth(result.busbw_gbytes_s) + " GB/s";
    }
    test.lines.push_back(line);
  }
  return test;
}

void add_comparison(TestCase& test, const CaseComparison& compared) {
  const std::string text = fmt::format(
      "{}: {} us against the baseline's {} us", name_in(kCaseVerdicts, compared.verdict),
      format_microseconds(compared.new_us), format_microseconds(compared.baseline_us));
  test.lines.push_back(text);
  if (test.outcome != Outcome::passed) return;
  test.message = text;
  if (compared.verdict == CaseVerdict::regressed) test.outcome = Outcome::failure;
  if (compared.verdict == CaseVerdict::missing) test.outcome = Outcome::skipped;
}

/// The verdict, each case, and each error that belongs to no case.
std::vector<TestCase> tests_of(const Report& report) {
  std::vector<TestCase> tests{verdict_test(report)};
  std::unordered_map<std::string, std::size_t> places;
  const auto named = [&](const std::string& group, const std::string& name) -> TestCase& {
    const auto [place, is_new] = places.try_emplace(name, tests.size());
    if (is_new) tests.push_back({group, name});
    return tests[place->second];
  };
  for (const Result& result : report.results) {
    places.try_emplace(result.case_id, tests.size());
    tests.push_back(result_test(result));
  }
  if (report.comparison) {
    for (const CaseComparison& compared : report.comparison->cases) {
      const std::string collective = compared.case_id.substr(0, compared.case_id.find('/'));
      add_comparison(named("collbench." + collective, compared.case_id), compared);
    }
  }
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error) continue;
    std::string name(name_in(kFindingKinds, finding.kind));
    if (!finding.hosts.empty()) name += " " + join_some(finding.hosts, 2);
    TestCase& test = named("collbench.findings", finding.case_id.value_or(name));
    if (test.outcome != Outcome::error) test.outcome = Outcome::failure;
    const ShownFinding shown = show_finding(finding);
    test.message = shown.message;
    add_finding(test, shown);
  }
  return tests;
}

std::string test_xml(const TestCase& test) {
  constexpr std::array kElements{"system-out", "failure", "error", "skipped"};
  const char* const element = kElements.at(static_cast<std::size_t>(test.outcome));
  std::string body;
  for (const std::string& line : test.lines) {
    body += (body.empty() ? "" : "\n") + escape_markup(line);
  }
  const std::string message = test.outcome == Outcome::passed
                                  ? ""
                                  : fmt::format(R"( message="{}")", escape_markup(test.message));
  return fmt::format("    <testcase classname=\"{0}\" name=\"{1}\"><{2}{3}>{4}</{2}></testcase>\n",
                     escape_markup(test.group), escape_markup(test.name), element, message, body);
}

std::string suite_xml(const Report& report, const std::string& name, OutcomeCounts& all) {
  OutcomeCounts counts;
  std::string body;
  for (const TestCase& test : tests_of(report)) {
    counts.add(test.outcome);
    all.add(test.outcome);
    body += test_xml(test);
  }
  std::string attributes = fmt::format(R"(name="{}" {})", escape_markup(name), counts.attributes());
  const RunInfo& run = report.run;
  if (run.duration_s) attributes += fmt::format(R"( time="{:.3f}")", *run.duration_s);
  if (run.started_at && start_time_s(report)) {
    // JUnit's timestamps have no zone.
    attributes += fmt::format(R"( timestamp="{}")", escape_markup(run.started_at->substr(0, 19)));
  }
  Properties properties = run.labels;
  properties.emplace("run", describe_run(report));
  std::string listed;
  for (const auto& [key, value] : properties) {
    listed += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", escape_markup(key),
                          escape_markup(value));
  }
  return fmt::format("  <testsuite {}>\n    <properties>\n{}    </properties>\n{}  </testsuite>\n",
                     attributes, listed, body);
}

}  // namespace

std::string render_junit(std::span<const Report> reports) {
  const std::vector<std::string> names = report_names(reports);
  OutcomeCounts all;
  std::string suites;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    suites += suite_xml(reports[i], reports.size() == 1 ? "collbench" : names[i], all);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"collbench\" {}>\n{}"
      "</testsuites>\n",
      all.attributes(), suites);
}

}  // namespace collbench
