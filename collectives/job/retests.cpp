#include "collectives/job/retests.hpp"

#include <thread>

#include "collectives/analysis/history/compare.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

constexpr int kFewestRounds = 2;
/// While the ranks sleep, the kernel or a hypervisor may move them to other CPUs.
constexpr Seconds kPause{0.2};

std::vector<std::size_t> rows_to_retest(const Report& report, const Baselines& baselines) {
  std::set<std::string> ids;
  try {
    ids = cases_to_retest(report, baselines);
  } catch (const UsageError&) {
    return {};  // the comparison itself says why
  }
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < report.results.size(); ++row) {
    if (ids.contains(report.results[row].case_id)) rows.push_back(row);
  }
  return rows;
}

void add_retest(Report& report, std::size_t row, Measurement measured) {
  append(report.findings, std::move(measured.findings));
  Result& result = report.results[row];
  if (is_timed(measured.result)) {
    result.retests_us.push_back(measured.result.time_us.typical().value());
  } else if (failed(measured.result)) {
    result.status = measured.result.status;
    result.wrong_elements = measured.result.wrong_elements;
  }
}

}  // namespace

void retest_suspects(Job& job, const Plan& plan, const std::optional<Baselines>& baselines,
                     Seconds time) {
  const Deadline end = deadline_in(time);
  for (int round = 1;; ++round) {
    std::vector<std::size_t> rows;
    if (baselines && (round <= kFewestRounds || Clock::now() < end)) {
      job.edit_report([&](Report& report) { rows = rows_to_retest(report, *baselines); });
    }
    rows = job.session.broadcast(rows);
    if (rows.empty()) return;
    std::this_thread::sleep_for(kPause);
    for (const std::size_t row : rows) {
      const PlannedCase& planned = plan.cases[row];
      const Layout& layout = plan.layouts[planned.layout];
      const Result running = unmeasured_result(planned.what, layout);
      job.show(fmt::format("[retest {}] {}", round, running.case_id), running);
      std::optional<Measurement> measured = job.runner.measure(planned.what, layout, plan.method);
      job.session.progress().enter(Phase::reporting);
      job.edit_report(
          [&](Report& report) { add_retest(report, row, std::move(measured.value())); });
    }
  }
}

}  // namespace collbench
