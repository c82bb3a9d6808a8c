#include "collectives/job/replay.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/job/overlap.hpp"
#include "collectives/measure/time_statistics.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/replay/summary.hpp"

namespace collbench {
namespace {

/// Its id has a digest of the calls, so that `compare` never compares different workloads.
Result unmeasured_step(const Workload& workload, int world_size) {
  std::vector<std::uint64_t> layouts;
  for (const Layout& layout : workload.layouts) {
    std::uint64_t& digest = layouts.emplace_back(layout.groups.size());
    for (const int rank : layout.groups.front()) digest = mix(digest, std::uint64_t(rank));
  }
  std::uint64_t digest = 0;
  for (const Step& step : workload.steps) {
    const PlannedCase& planned = workload.case_of(step);
    digest = mix(mix(digest, case_id(key_of(planned.what, ""))), layouts[planned.layout]);
    digest = mix(mix(digest, planned.queue), std::uint64_t(step.delay.count() * step.weight));
    digest = mix(digest, std::uint64_t(step.weight));
  }
  Result step{.key = {.collective = "training_step", .mode = fmt::format("{:08x}", digest >> 32)},
              .group_size = world_size};
  step.case_id = case_id(step.key);
  return step;
}

/// The step gets the worst status of its calls.
Result step_result(Result step, const WorkloadMeasurement& measured) {
  constexpr std::array kWorstFirst{ResultStatus::wrong, ResultStatus::skipped,
                                   ResultStatus::unchecked, ResultStatus::passed};
  const Result& worst = std::ranges::min_element(measured.cases, {}, [&](const Measurement& one) {
                          return std::ranges::find(kWorstFirst, one.result.status);
                        })->result;
  step.status = worst.status;
  step.reason = worst.reason;
  if (measured.samples_us.empty()) return step;
  step.timing = worst.timing;
  step.samples = measured.samples_us.size();
  step.calls_per_sample = 1;
  step.checked_calls = worst.checked_calls;
  step.time_us = summarise(measured.samples_us);
  return step;
}

class Replay {
 public:
  Replay(Job& job, const Script& script, const ReplayPlan& plan, const Method& method)
      : job_(job), script_(script), plan_(plan), workload_(plan.workload), method_(method) {
    method_.timing = Timing::isolated;
  }

  void run() {
    require_room();
    job_.edit_report([&](Report& report) { report.workload = summary({}, report); });
    job_.open_report();
    job_.runner.reserve(workload_, method_.check);
    for (const PlannedCase& planned : workload_.cases) {
      if (!has_overlap(planned)) continue;
      job_.runner.reserve(beside_compute(planned.what, workload_.layout_of(planned)),
                          method_.check);
    }
    for (const Layout& layout : workload_.layouts) {
      job_.show("connecting " + layout.name);
      const Layout made = job_.runner.connect(layout);
      job_.edit_report([&](Report& report) { report.layouts.push_back(made); });
    }
    if (!measure_step()) return;
    measure_alone();
    job_.edit_report([&](Report& report) { sum_up(report); });
  }

 private:
  WorkloadSummary summary(std::span<const CallTimes> times, const Report& report) const {
    return summarise_workload(script_, plan_, job_.session.world_size(), method_.check, times,
                              report.ranks);
  }

  std::string id_of(const PlannedCase& planned) const {
    return case_id(key_of(planned.what, workload_.layout_of(planned).name));
  }

  bool has_overlap(const PlannedCase& planned) const {
    return method_.measures_overlap && !is_compute(planned.what) &&
           !planned.what.collective->takes(kOneWay);
  }

  void require_room() const {
    if (!job_.session.is_leader()) return;
    const std::uint64_t bytes = summary({}, {}).memory_per_rank_bytes;
    if (bytes > job_.cluster.memory_per_rank_bytes) {
      throw EnvironmentError(
          "the step needs {} of memory per rank, but only {} is free. Use a shorter sequence or a "
          "smaller micro-batch, or --check off.",
          format_bytes(bytes), format_bytes(job_.cluster.memory_per_rank_bytes));
    }
    const Seconds longest = std::ranges::max(workload_.steps, {}, &Step::delay).delay;
    if (longest >= job_.settings.timeouts.progress) {
      throw UsageError("the step has a gap of {}, which would count as a hang. Increase --timeout.",
                       format_duration(longest));
    }
  }

  /// Returns whether it gave right results. If not, its calls alone would only repeat the findings.
  bool measure_step() {
    const Result step = unmeasured_step(workload_, job_.session.world_size());
    job_.show(workload_.name, step);
    if (auto measured = job_.runner.measure(workload_, method_)) in_step_ = std::move(*measured);
    job_.session.progress().enter(Phase::reporting);
    bool is_right = false;
    job_.edit_report([&](Report& report) {
      report.results.push_back(step_result(step, in_step_));
      is_right = is_timed(report.results.back());
      for (Measurement& call : in_step_.cases) {
        if (!failed(call.result) || !reported_.insert(call.result.case_id).second) continue;
        report.results.push_back(call.result);
        append(report.findings, call.findings);
      }
      if (is_right) sum_up(report);
    });
    return job_.session.broadcast(is_right);
  }

  void measure_alone() {
    Method method = method_;
    method.seed = mix(method.seed, "alone");
    std::set<std::string> done;
    for (std::size_t index = 0; index < workload_.cases.size(); ++index) {
      const PlannedCase& planned = workload_.cases[index];
      if (is_compute(planned.what) || !done.insert(id_of(planned)).second) continue;
      const Layout& layout = workload_.layout_of(planned);
      std::vector<PlannedCase> ends{{planned.what}};
      if (const auto other = plan_.partners[index]) {
        ends.push_back({workload_.cases[*other].what});
        done.insert(id_of(workload_.cases[*other]));
      }
      job_.show(id_of(planned) + " alone", unmeasured_result(planned.what, layout));
      auto measured = job_.runner.measure(each_once(id_of(planned), {layout}, ends), method);
      std::optional<Measurement> first;
      if (measured) first = measured->cases.front();
      if (has_overlap(planned)) add_overlap(job_, planned.what, layout, method, first);
      job_.session.progress().enter(Phase::reporting);
      job_.edit_report([&](Report& report) {
        measured.value().cases.front() = std::move(first.value());
        for (Measurement& call : measured.value().cases) {
          report.results.push_back(std::move(call.result));
          append(report.findings, std::move(call.findings));
        }
      });
    }
  }

  void sum_up(Report& report) const {
    std::map<std::string, const Result*> alone;
    for (const Result& result : report.results) alone[result.case_id] = &result;
    std::vector<CallTimes> times;
    times.reserve(in_step_.cases.size());
    for (const Measurement& call : in_step_.cases) {
      times.push_back({call.result.time_us.median, alone[call.result.case_id]});
    }
    WorkloadSummary whole = summary(times, report);
    whole.times = WorkloadTimes::measured;
    whole.step_us = median_of(in_step_.samples_us);
    whole.communication_us = median_of(in_step_.communication_us);
    whole.timeline = timeline_of(workload_, in_step_.spans);
    report.workload = std::move(whole);
  }

  Job& job_;
  const Script& script_;
  const ReplayPlan& plan_;
  const Workload& workload_;
  Method method_;
  // On rank 0.
  WorkloadMeasurement in_step_;
  std::set<std::string> reported_;
};

}  // namespace

void replay_step(Job& job, const Script& script, const ReplayPlan& plan, const Method& method) {
  Replay(job, script, plan, method).run();
}

void name_groups_of_lost_ranks(Report& report) {
  for (Finding& finding : report.findings) {
    if (finding.kind != FindingKind::lost_rank || finding.ranks.size() != 1) continue;
    std::vector<std::string> names;
    for (const Layout& layout : report.layouts) {
      for (std::size_t index = 0; index < layout.groups.size(); ++index) {
        if (std::ranges::count(layout.groups[index], finding.ranks.front()) == 0) continue;
        names.push_back(group_name(layout, index));
      }
    }
    if (!names.empty()) finding.evidence["own_groups"] = names;
  }
}

}  // namespace collbench
