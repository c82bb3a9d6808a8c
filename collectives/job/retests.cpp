#include "collectives/job/retests.hpp"

#include <thread>

#include "collectives/analysis/history/compare.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

constexpr int kFewestRounds = 2;
/// Further rounds start within this time. Other load and slow modes seldom last so long.
constexpr Seconds kRetestTime{8};
/// While the ranks sleep, the kernel or a hypervisor may place them anew.
constexpr Seconds kPause{0.2};

/// By row, the time that clears the case.
using Suspects = std::map<std::size_t, double>;

Suspects suspects_in(const Report& report, const Baselines& baselines) {
  std::map<std::string, double> by_id;
  try {
    by_id = find_suspects(report, baselines);
  } catch (const UsageError&) {
    return {};  // the comparison itself says why
  }
  Suspects suspects;
  for (std::size_t row = 0; row < report.results.size(); ++row) {
    const auto found = by_id.find(report.results[row].case_id);
    if (found != by_id.end()) suspects[row] = found->second;
  }
  return suspects;
}

/// Returns whether the case is still a suspect.
bool add_retest(Report& report, std::size_t row, Measurement measured, double limit_us) {
  append(report.findings, std::move(measured.findings));
  Result& result = report.results[row];
  if (failed(measured.result)) {
    result.status = measured.result.status;
    result.wrong_elements = measured.result.wrong_elements;
  }
  if (!is_timed(measured.result)) return false;
  result.retests_us.push_back(measured.result.time_us.typical().value());
  return result.retests_us.back() > limit_us;
}

}  // namespace

void retest_suspects(Job& job, const Plan& plan, const std::optional<Baselines>& baselines) {
  Suspects suspects;
  if (baselines) {
    job.edit_report([&](Report& report) { suspects = suspects_in(report, *baselines); });
  }
  const Deadline end = deadline_in(kRetestTime);
  for (int round = 1;; ++round) {
    const bool goes_on = round <= kFewestRounds || Clock::now() < end;
    const Suspects rows = job.session.broadcast(goes_on ? suspects : Suspects());
    if (rows.empty()) return;
    std::this_thread::sleep_for(kPause);
    for (const auto& suspect : rows) {
      const std::size_t row = suspect.first;
      const Step& planned = plan.cases[row];
      const Layout& layout = plan.layouts[planned.layout];
      const Result running = unmeasured_result(planned.what, layout);
      job.show(fmt::format("[retest {}] {}", round, running.case_id), running);
      std::optional<Measurement> measured = job.runner.measure(planned.what, layout, plan.method);
      job.session.progress().enter(Phase::reporting);
      job.edit_report([&](Report& report) {
        if (!add_retest(report, row, std::move(measured.value()), suspect.second)) {
          suspects.erase(row);
        }
      });
    }
  }
}

}  // namespace collbench
