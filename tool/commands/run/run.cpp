#include "tool/commands/run/run.hpp"

#include <algorithm>

#include "collectives/analysis/history/compare.hpp"
#include "collectives/analysis/sweeps/ceiling_checks.hpp"
#include "collectives/analysis/sweeps/cliff.hpp"
#include "collectives/core/append.hpp"
#include "collectives/job/retests.hpp"
#include "collectives/job/sweep.hpp"
#include "collectives/reference/hash.hpp"
#include "reporters/writers/result_tables.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/commands/run/dry_run.hpp"
#include "tool/commands/run/forecast.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/terminal.hpp"
#include "tool/options/baseline.hpp"
#include "tool/options/job_options.hpp"
#include "tool/options/run_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kRunExamples =
    R"(  collbench run --preset smoke
  collbench run --ranks 4 --collectives all_reduce --ops all --sizes 1K:64M:x4
  mpirun collbench run --groups world,node,rail --format summary \
    --output run.json --output run.md
  srun -N 8 --ntasks-per-node 8 --gpus-per-node 8 --cpus-per-task 4 \
    collbench run --expect-busbw all_reduce@node=450 --baseline history/
  torchrun --no-python --nproc-per-node 8 \
    collbench run --collectives training --model gpt2)";

std::string fingerprint(const Model& model) {
  std::uint64_t digest = 0;
  for (const Tensor& tensor : model.tensors) digest = mix(mix(digest, tensor.name), tensor.count);
  return fmt::format("of {} tensors (digest {:08x})", model.tensors.size(), digest >> 32);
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
void require_comparable(Report report, const Plan& plan, const Baselines& baseline) {
  for (const PlannedCase& planned : plan.cases) {
    Result& result =
        report.results.emplace_back(unmeasured_result(planned.what, plan.layouts[planned.layout]));
    result.timing = name_in(kTimings, plan.method.real_timing());
    result.time_us.median = 1;
  }
  compare_with_baselines(report, baseline);
}

/// The strategies of a collective are in one table, so they count as one sweep.
bool has_several_sweeps(const Plan& plan) {
  const auto table_of = [&](const PlannedCase& planned) {
    return table_id({.key = key_of(planned.what, plan.layouts[planned.layout].name)});
  };
  const std::string first = table_of(plan.cases.front());
  return std::ranges::any_of(plan.cases, [&](const auto& one) { return table_of(one) != first; });
}

void measure_and_judge(Job& job, const Plan& plan, const RunSettings& settings,
                       const std::optional<Baselines>& baseline, Seconds retest_time) {
  require_a_case_for_each(job.settings.expectations, plan);
  job.edit_report([&](Report& report) {
    report.layouts = plan.layouts;
    if (job.session.world_size() > 1) append(report.findings, lone_ranks(plan));
    if (baseline) require_comparable(report, plan, *baseline);
  });
  job.open_report();

  measure_plan(job, plan, settings.repetition);
  retest_suspects(job, plan, baseline, retest_time);

  job.edit_report([&](Report& report) {
    // Ranks that wait for a processor make cliffs of their own, and are warned of already.
    if (std::ranges::count(report.findings, FindingKind::oversubscribed, &Finding::kind) == 0) {
      append(report.findings, find_cliffs(report.results));
    }
    if (!baseline) return;
    try {
      compare_with_baselines(report, *baseline);
    } catch (const UsageError& error) {  // the cases in common were skipped or wrong
      report.findings.push_back(make_finding(Reason::cannot_run, {{"error", error.what()}}));
    }
  });
}

void judge_speed(Report& report, const RunSettings& settings,
                 std::span<const Expectation> expectations) {
  append(report.findings, check_ceilings(report));
  // The edge pass checks data at small sizes, and says nothing about bandwidth.
  std::vector<Result> timed = report.results;
  if (settings.edge_pass) {
    std::erase_if(timed, [](const Result& result) { return result.key.data == "edge"; });
  }
  judge_expectations(report, expectations, timed);
}

std::vector<Option> all_run_options() {
  std::vector<Option> options = run_options();
  append(options, job_options());
  options.insert(options.end(),
                 {{"expect-latency", Option::Kind::repeated, "RULE",
                   "Fail if the fastest size takes longer: all_reduce=30us", "Verdict"},
                  link_rate_option(),
                  overlap_option(),
                  exclude_file_option()});
  append(options, baseline_options());
  options.push_back({"retest-time", Option::Kind::value, "TIME",
                     "Time limit for measuring again the cases that look slower (default 15s)",
                     "Comparing"});
  return options;
}

}  // namespace

void require_a_case_for_each(std::span<const Expectation> expectations, const Plan& plan) {
  for (const Expectation& expectation : expectations) {
    const auto applies = [&](const PlannedCase& planned) {
      return matches(expectation, key_of(planned.what, plan.layouts[planned.layout].name));
    };
    if (std::ranges::any_of(plan.cases, applies)) continue;
    throw UsageError("{} {}{}{} matches no case. Add it to --collectives and --groups.",
                     expectation.flag(), expectation.collective, expectation.layout ? "@" : "",
                     expectation.layout.value_or(""));
  }
}

int run_sweep(const Arguments& flags, const Printer& printer,
              const std::function<void(Report&)>& judge) {
  RunSettings settings;
  std::vector<Expectation> expectations;
  std::optional<Baselines> baseline;
  Seconds retest_time = kDefaultRetestTime;
  JobSpec spec{.command = "run",
               .options = all_run_options(),
               .defaults = run_defaults(),
               .printer = printer};
  bool is_leader = true;
  bool plan_is_known = false;
  const Format* format = nullptr;
  spec.configure = [&](const Arguments& arguments, const JobSettings& job, const Launch& launch) {
    expectations = job.expectations;
    const Outputs outputs = parse_outputs(arguments);
    format = outputs.standard_output;
    settings = parse_run_settings(arguments);
    retest_time = arguments.parsed("retest-time", parse_duration).value_or(retest_time);
    is_leader = launch.rank == 0;
    plan_is_known = launch.launcher == Launcher::none;
    if (is_leader && arguments.has("baseline")) {
      baseline = read_baselines(arguments, {});
      // A folder of baselines may well be where this run's report goes; a named baseline is not.
      require_writable(outputs, listed_files(arguments, "baseline"));
    }
    return Properties{{"model", fingerprint(*settings.model)}};
  };
  spec.preview = [&](const JobSettings& job, const Cluster& cluster, std::string_view backend) {
    if (!settings.dry_run && !plan_is_known) return false;
    const Plan plan = make_plan(settings, cluster);
    require_a_case_for_each(job.expectations, plan);
    if (settings.dry_run && is_leader) {
      print(describe_plan(plan, cluster, backend, format,
                          Forecast(plan, cluster, settings.repetition).total()));
    }
    return settings.dry_run;
  };
  bool is_long = false;
  Forecast forecast;
  if (!printer.prefers_summary) spec.printer.prefers_summary = [&] { return is_long; };
  spec.printer.time_left = std::bind_front(&Forecast::time_left, &forecast);
  spec.work = [&](Job& job) {
    const Plan plan = make_plan(settings, job.cluster);
    if (is_leader) {
      is_long = has_several_sweeps(plan);
      forecast = Forecast(plan, job.cluster, settings.repetition);
    }
    measure_and_judge(job, plan, settings, baseline, retest_time);
  };
  spec.judge = [&](Report& report) {
    judge_speed(report, settings, expectations);
    if (judge) judge(report);
  };
  return run_job(flags, spec);
}

Command run_command() {
  return {.name = "run",
          .summary = "Check and time collectives across sizes and groups",
          .examples = kRunExamples,
          .options = all_run_options(),
          .run = [](const Arguments& flags) { return run_sweep(flags, {}); }};
}

}  // namespace collbench
