#include "tool/commands/run/run.hpp"

#include <algorithm>
#include <set>

#include "collectives/analysis/history/compare.hpp"
#include "collectives/analysis/sweeps/cliff.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/measure/soak.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/results/finding_wording.hpp"
#include "tool/commands/run/dry_run.hpp"
#include "tool/io/terminal.hpp"
#include "tool/job/job.hpp"
#include "tool/options/baseline.hpp"
#include "tool/options/run_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kExamples =
    R"(  collbench run --preset smoke
  collbench run --ranks 4 --collectives all_reduce --ops all --sizes 1K:64M:x4
  mpirun collbench run --groups world,node,rail --output run.json --output run.md
  srun collbench run --expect-busbw all_reduce@node=450 --baseline history/
  torchrun --no-python --nproc-per-node 8 collbench run --collectives training --model gpt2)";

std::string fingerprint(const Model& model) {
  std::uint64_t digest = 0;
  for (const Tensor& tensor : model.tensors) digest = mix(mix(digest, tensor.name), tensor.count);
  return fmt::format("of {} tensors (digest {:08x})", model.tensors.size(), digest >> 32);
}

void require_a_case_for_each(std::span<const Expectation> expectations, const Plan& plan) {
  for (const Expectation& expectation : expectations) {
    const auto applies = [&](const Step& planned) {
      return matches(expectation, key_of(planned.what, plan.layouts[planned.layout].name));
    };
    if (std::ranges::any_of(plan.cases, applies)) continue;
    throw UsageError("--expect-busbw {}{}{} matches no case. Add it to --collectives and --groups.",
                     expectation.collective, expectation.layout ? "@" : "",
                     expectation.layout.value_or(""));
  }
}

/// A group of one rank uses no link. Beside a layout that does, that is merely worth a note.
std::vector<Finding> lone_ranks(const Plan& plan) {
  std::vector<std::string> names;
  for (const Layout& layout : plan.layouts) {
    if (largest_group(layout) == 1) names.push_back(layout.name);
  }
  if (names.empty()) return {};
  Finding finding = make_finding(Reason::single_rank_groups, {{"layouts", names}});
  if (names.size() < plan.layouts.size()) finding.severity = Severity::note;
  return {finding};
}

/// Refuses baselines that the plan could not be compared with, before anything is measured.
void require_comparable(Report report, const Plan& plan, const Baseline& baseline) {
  for (const Step& planned : plan.cases) {
    Result& result =
        report.results.emplace_back(unmeasured_result(planned.what, plan.layouts[planned.layout]));
    result.timing = name_in(kTimings, plan.method.real_timing());
    result.time_us.median = 1;
  }
  compare_with_baselines(report, baseline.reports, baseline.threshold);
}

/// Measures a plan on one rank, once or for a duration.
class Sweep {
 public:
  Sweep(Job& job, const Plan& plan) : job_(job), plan_(plan) {
    for (const Step& planned : plan.cases) {
      const Layout& layout = plan.layouts[planned.layout];
      if (reason_to_skip(planned.what, layout, plan.method.check, job.cluster)) continue;
      job.runner.reserve(single_case(planned.what, layout), plan.method.check);
      job.session.progress().tick();
    }
  }

  void run_once() {
    for (std::size_t row = 0; row < plan_.cases.size(); ++row) {
      std::optional<Measurement> measured = measure(row, plan_.method, "");
      job_.recorder.edit([&](Report& report) {
        report.results.push_back(std::move(measured.value().result));
        append(report.findings, measured.value().findings);
      });
    }
  }

  /// The first pass is always whole.
  void run_for(Seconds duration) {
    const Deadline end = deadline_in(duration);
    Soak soak;
    bool measures = false;
    Method method = plan_.method;
    for (std::uint64_t pass = 1;; method.seed = mix(plan_.method.seed, pass++)) {
      for (std::size_t row = 0; row < plan_.cases.size(); ++row) {
        if (pass > 1 && job_.session.broadcast(!measures || Clock::now() >= end)) return;
        std::optional<Measurement> measured = measure(row, method, fmt::format("pass {}, ", pass));
        std::vector<std::string> news;
        job_.recorder.edit([&](Report& report) {
          const std::size_t known = report.findings.size();
          report.run.passes = pass;
          measures |= measured.value().result.status != ResultStatus::skipped;
          soak.add(report, row, std::move(measured.value()));
          for (std::size_t i = known; pass > 1 && i < report.findings.size(); ++i) {
            news.push_back(message_of(report.findings[i]));
          }
        });
        for (const std::string& message : news) job_.recorder.notice(message);
      }
    }
  }

 private:
  void connect(std::size_t layout) {
    if (!connected_.insert(layout).second) return;
    job_.recorder.show("connecting " + plan_.layouts[layout].name);
    const Layout made = job_.runner.connect(plan_.layouts[layout]);
    job_.recorder.edit([&](Report& report) { report.layouts[layout] = made; });
  }

  std::optional<Measurement> measure(std::size_t row, const Method& method,
                                     const std::string& pass) {
    const Step& planned = plan_.cases[row];
    const Layout& layout = plan_.layouts[planned.layout];
    connect(planned.layout);
    Result result = unmeasured_result(planned.what, layout);
    result.reason = reason_to_skip(planned.what, layout, method.check, job_.cluster);
    if (result.reason) {
      result.status = ResultStatus::skipped;
      return Measurement{std::move(result)};
    }
    job_.recorder.show(
        fmt::format("[{}{}/{}] {}", pass, row + 1, plan_.cases.size(), result.case_id), result);
    std::optional<Measurement> measured = job_.runner.measure(planned.what, layout, method);
    job_.session.progress().enter(Phase::reporting);
    return measured;
  }

  Job& job_;
  const Plan& plan_;
  std::set<std::size_t> connected_;
};

void measure_and_judge(Job& job, const RunSettings& settings,
                       const std::optional<Baseline>& baseline) {
  const Plan plan = make_plan(settings, job.cluster);
  require_a_case_for_each(job.settings.expectations, plan);
  job.recorder.edit([&](Report& report) {
    report.layouts = plan.layouts;
    if (job.session.world_size() > 1) append(report.findings, lone_ranks(plan));
    if (baseline) require_comparable(report, plan, *baseline);
  });
  job.recorder.open();

  Sweep sweep(job, plan);
  if (settings.duration) {
    sweep.run_for(*settings.duration);
  } else {
    sweep.run_once();
  }
  job.recorder.edit([&](Report& report) {
    // Ranks that wait for a processor make cliffs of their own, and are warned of already.
    if (std::ranges::count(report.findings, FindingKind::oversubscribed, &Finding::kind) == 0) {
      append(report.findings, find_cliffs(report.results));
    }
    append(report.findings, check_expectations(job.settings.expectations, report.results));
    if (!baseline) return;
    try {
      compare_with_baselines(report, baseline->reports, baseline->threshold);
      baseline->note_left_out(report);
    } catch (const UsageError& error) {  // the cases in common were skipped or wrong
      report.findings.push_back(make_finding(Reason::cannot_run, {{"error", error.what()}}));
    }
  });
}

std::vector<Option> all_run_options() {
  std::vector<Option> options = run_options();
  append(options, job_options());
  append(options, baseline_options());
  return options;
}

}  // namespace

int run_sweep(const Arguments& flags, const Printer& printer,
              const std::function<void(Report&)>& judge) {
  RunSettings settings;
  std::optional<Baseline> baseline;
  JobSpec spec{.command = "run",
               .options = all_run_options(),
               .defaults = run_defaults(),
               .printer = printer};
  bool is_leader = true;
  bool plan_is_known = false;
  spec.configure = [&](const Arguments& arguments, const JobSettings& job, const Launch& launch) {
    settings = parse_run_settings(arguments);
    is_leader = launch.rank == 0;
    plan_is_known = launch.launcher == Launcher::none;
    if (is_leader && arguments.has("baseline")) {
      baseline = read_baseline(arguments, {});
      // A folder of baselines may well be where this run's report goes; a named baseline is not.
      require_writable(job.outputs, arguments.values("baseline"));
    }
    return Properties{{"model", fingerprint(*settings.model)}};
  };
  spec.preview = [&](const JobSettings& job, const Cluster& cluster, std::string_view backend) {
    if (!settings.dry_run && !plan_is_known) return false;
    const Plan plan = make_plan(settings, cluster);
    require_a_case_for_each(job.expectations, plan);
    if (settings.dry_run && is_leader) {
      print(describe_plan(plan, cluster, backend,
                          job.outputs.standard_output == &format_named("json")));
    }
    return settings.dry_run;
  };
  spec.work = [&](Job& job) {
    measure_and_judge(job, settings, baseline);
    if (judge) job.recorder.edit(judge);
  };
  return run_job(flags, spec);
}

Command run_command() {
  return {.name = "run",
          .summary = "Check and time collectives across sizes and groups",
          .examples = kExamples,
          .options = all_run_options(),
          .run = [](const Arguments& flags) { return run_sweep(flags, {}); }};
}

}  // namespace collbench
