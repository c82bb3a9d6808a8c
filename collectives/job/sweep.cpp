#include "collectives/job/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/job/overlap.hpp"
#include "collectives/measure/soak.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {

namespace {

/// Says how a long run is doing: ten times in all, but at least once a minute.
class ProgressLog {
 public:
  explicit ProgressLog(Seconds duration)
      : duration_(duration), interval_(std::clamp(duration / 10, Seconds(1), Seconds(60))) {}

  std::optional<std::string> line_if_due(const Report& report) {
    if (Clock::now() < next_) return std::nullopt;
    next_ = deadline_in(interval_);
    const auto count = [&](Severity severity) {
      return counted(std::size_t(std::ranges::count(report.findings, severity, &Finding::severity)),
                     name_in(kSeverities, severity));
    };
    return fmt::format("{} {} of {}, pass {}: {:.0f}% of the first pass's speed, {}, {}", now_utc(),
                       format_duration(Clock::now() - started_), format_duration(duration_),
                       report.run.passes.value_or(1),
                       report.timeline.empty() ? 100 : 100 * report.timeline.back().speed,
                       count(Severity::error), count(Severity::warning));
  }

 private:
  Seconds duration_;
  Seconds interval_;
  Clock::time_point started_ = Clock::now();
  Deadline next_ = deadline_in(interval_);
};

class SweepRunner {
 public:
  SweepRunner(Job& job, const Plan& plan) : job_(job), plan_(plan) {
    for (const PlannedCase& planned : plan.cases) {
      const Layout& layout = plan.layouts[planned.layout];
      if (reason_to_skip(planned.what, layout, plan.method.check, job.cluster)) continue;
      job.runner.reserve(single_case(planned.what, layout), plan.method.check);
      if (plan.method.measures_overlap) {
        job.runner.reserve(beside_compute(planned.what, layout), plan.method.check);
      }
      job.session.progress().tick();
    }
  }

  void run_once() {
    for (std::size_t row = 0; row < plan_.cases.size(); ++row) {
      std::optional<Measurement> measured = measure(row, plan_.method, "");
      job_.edit_report([&](Report& report) {
        report.results.push_back(std::move(measured.value().result));
        append(report.findings, measured.value().findings);
      });
    }
  }

  /// The first pass always runs to its end.
  void run_passes(const Repetition& repetition) {
    const Deadline end = repetition.duration ? deadline_in(*repetition.duration) : Deadline::max();
    Soak soak;
    ProgressLog log(repetition.duration.value_or(Seconds()));
    bool measures = false;
    Method method = plan_.method;
    for (std::uint64_t pass = 1; pass <= repetition.passes.value_or(UINT64_MAX);
         method.seed = mix(plan_.method.seed, pass++)) {
      Report this_pass;
      for (std::size_t row = 0; row < plan_.cases.size(); ++row) {
        if (pass > 1 && job_.session.broadcast(!measures || Clock::now() >= end)) return;
        std::optional<Measurement> measured = measure(row, method, fmt::format("pass {}, ", pass));
        if (repetition.passes && pass > 1 && job_.report != nullptr) {
          this_pass.results.push_back(measured.value().result);
          job_.report->repeat_row(this_pass, row);
        }
        std::vector<std::string> news;
        std::optional<std::string> progress;
        job_.edit_report([&](Report& report) {
          const std::size_t known = report.findings.size();
          report.run.passes = pass;
          measures |= measured.value().result.status != ResultStatus::skipped;
          soak.add(report, row, std::move(measured.value()));
          for (std::size_t i = known; pass > 1 && i < report.findings.size(); ++i) {
            news.push_back(message_of(report.findings[i]));
          }
          if (repetition.duration) progress = log.line_if_due(report);
        });
        for (const std::string& message : news) job_.report->notice(message);
        if (progress) job_.report->log_progress(*progress);
      }
    }
  }

 private:
  void connect(std::size_t layout) {
    if (!connected_.insert(layout).second) return;
    job_.show("connecting " + plan_.layouts[layout].name);
    const Layout made = job_.runner.connect(plan_.layouts[layout]);
    job_.edit_report([&](Report& report) { report.layouts[layout] = made; });
  }

  std::optional<Measurement> measure(std::size_t row, const Method& method,
                                     const std::string& pass) {
    const PlannedCase& planned = plan_.cases[row];
    const Layout& layout = plan_.layouts[planned.layout];
    connect(planned.layout);
    Result result = unmeasured_result(planned.what, layout);
    result.reason = reason_to_skip(planned.what, layout, method.check, job_.cluster);
    if (result.reason) {
      result.status = ResultStatus::skipped;
      return Measurement{std::move(result)};
    }
    job_.show(fmt::format("[{}{}/{}] {}", pass, row + 1, plan_.cases.size(), result.case_id),
              result);
    std::optional<Measurement> measured = job_.runner.measure(planned.what, layout, method);
    if (method.measures_overlap) add_overlap(job_, planned.what, layout, method, measured);
    job_.session.progress().enter(Phase::reporting);
    return measured;
  }

  Job& job_;
  const Plan& plan_;
  std::set<std::size_t> connected_;
};

}  // namespace

void measure_plan(Job& job, const Plan& plan, const Repetition& repetition) {
  SweepRunner sweep(job, plan);
  if (repetition.duration || repetition.passes) {
    sweep.run_passes(repetition);
  } else {
    sweep.run_once();
  }
}

}  // namespace collbench
