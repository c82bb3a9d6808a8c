#include "tool/commands/tune.hpp"

#include <functional>

#include "collectives/analysis/tuning/rules.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/job/tuning.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/commands/run/dry_run.hpp"
#include "tool/commands/run/forecast.hpp"
#include "tool/commands/run/run.hpp"
#include "tool/io/terminal.hpp"
#include "tool/options/job_options.hpp"
#include "tool/options/run_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kTuneExamples =
    R"(  mpirun collbench tune --write rules.conf --output tuning.html
  mpirun collbench tune --collectives all_reduce,broadcast --sizes 64K:4M:x4
  srun -N 2 --ntasks-per-node 8 --gpus-per-node 8 --cpus-per-task 4 \
    collbench tune --dtypes bfloat16)";

std::vector<Option> tune_options() {
  constexpr std::string_view kGroup = "Tuning";
  std::vector<Option> options{
      {"write", Option::Kind::value, "FILE", "Write the recommendations as an Open MPI rules file",
       kGroup},
      {"threshold", Option::Kind::value, "PERCENT",
       "Smallest gain to recommend; it must also exceed the noise (default 5%)", kGroup},
      {"exclude-algorithms", Option::Kind::repeated, "LIST",
       "Algorithms to skip, such as one that hung", kGroup}};
  append(options, run_options());
  append(options, job_options());
  options.push_back(link_rate_option());
  for (Option& option : options) {
    if (option.name == "collectives") {
      option.help =
          "Collectives to tune, or all (default all_reduce,broadcast,all_gather,reduce_scatter)";
    } else if (option.name == "sizes") {
      option.help = "Message sizes: 4K,1M or FIRST:LAST:STEP (default 64:16M:x4; 1K:1G:x4 on GPUs)";
    } else if (option.name == "duration" || option.name == "edge-pass") {
      option.help = "Only for 'collbench run'";
    }
  }
  return options;
}

Arguments tune_defaults() {
  Arguments defaults = run_defaults();
  defaults.set("collectives", {"all_reduce,broadcast,all_gather,reduce_scatter"});
  return defaults;
}

TuneSettings parse_tune_settings(const Arguments& arguments, const RunSettings& run) {
  if (run.method.check == CheckMode::off) {
    throw UsageError(
        "tune must check an algorithm's results before it recommends it. Remove --check off.");
  }
  if (run.repetition.duration) {
    throw UsageError("tune decides how often to repeat each case. Remove --duration.");
  }
  TuneSettings settings{.rules_file = arguments.value("write")};
  settings.threshold = arguments.parsed("threshold", parse_percentage).value_or(settings.threshold);
  for (const std::string& list : arguments.values("exclude-algorithms")) {
    for (const std::string_view name : split(list, ',')) {
      if (!name.empty()) settings.excluded_algorithms.emplace_back(name);
    }
  }
  return settings;
}

Plan plan_for(RunSettings& settings, const Cluster& cluster,
              std::span<const Expectation> expectations) {
  if (!cluster.backend.has_tuner) {
    throw UsageError(
        "there is nothing to tune on Gloo, which offers no choice of algorithms. Use --backend mpi "
        "or nccl.");
  }
  if (settings.sizes.empty()) {
    settings.sizes = parse_sizes(cluster.backend.uses_gpus ? "1K:1G:x4" : "64:16M:x4");
  }
  // A preset may ask for it. Its many types and ops would all affect the rules.
  settings.edge_pass = false;
  Plan plan = make_plan(settings, cluster);
  require_a_case_for_each(expectations, plan);
  return plan;
}

int tune(const Arguments& flags) {
  RunSettings run;
  TuneSettings settings;
  std::vector<Expectation> expectations;
  Launch own_launch;
  const Format* format = nullptr;
  JobSpec spec{
      .command = "tune", .options = tune_options(), .defaults = tune_defaults(), .tunes = true};
  spec.configure = [&](const Arguments& arguments, const JobSettings& job, const Launch& launch) {
    expectations = job.expectations;
    own_launch = launch;
    format = parse_outputs(arguments).standard_output;
    run = parse_run_settings(arguments);
    settings = parse_tune_settings(arguments, run);
    if (launch.rank == 0 && settings.rules_file && !run.dry_run) {
      std::vector<std::string> others = arguments.values("output");
      append(others, arguments.values("config"));
      require_own_file("--write", *settings.rules_file, others);
    }
    return Properties();
  };
  spec.preview = [&](const JobSettings&, const Cluster& cluster, std::string_view backend) {
    if (!run.dry_run && own_launch.launcher != Launcher::none) return false;
    const Plan plan = plan_for(run, cluster, expectations);
    if (run.dry_run && own_launch.rank == 0) {
      print(describe_plan(plan, cluster, backend, format, std::nullopt));
    }
    return run.dry_run;
  };
  Forecast forecast;
  spec.printer.time_left = std::bind_front(&Forecast::time_left_in_proportion, &forecast);
  spec.work = [&](Job& job) {
    const Plan plan = plan_for(run, job.cluster, expectations);
    forecast = Forecast(plan, job.cluster);
    tune_plan(job, plan, settings);
  };
  spec.judge = [&](Report& report) { judge_expectations(report, expectations, report.results); };
  spec.sum_up = blame_running_algorithm;
  return run_job(flags, spec);
}

}  // namespace

Command tune_command() {
  return {.name = "tune",
          .summary =
              "Try the library's algorithms, and recommend those that are faster than its default",
          .examples = kTuneExamples,
          .options = tune_options(),
          .run = tune};
}

}  // namespace collbench
