#include "tool/commands/replay.hpp"

#include "collectives/analysis/sweeps/ceiling_checks.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"
#include "collectives/job/replay.hpp"
#include "collectives/workloads/replay/prediction.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/io/inputs.hpp"
#include "tool/options/config.hpp"
#include "tool/options/job_options.hpp"
#include "tool/options/replay_options.hpp"
#include "tool/options/run_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kReplayExamples =
    R"(  collbench replay --model config.json --parallel tp=8,pp=4,dp=16 --dry-run
  collbench replay --model config.json --parallel tp=8 --predict-from run.json
  srun -N 8 --ntasks-per-node 8 --gpus-per-node 8 --cpus-per-task 4 \
    collbench replay --model config.json --parallel tp=8,pp=4 --output step.html
  mpirun collbench replay --trace traces/)";

/// More than this are not started on one host unless --ranks asks for them.
constexpr int kMostRanksByDefault = 16;

ReplayPlan plan_for(const Script& script, std::span<const int> host_of_rank,
                    const Arguments& arguments) {
  return plan_replay(script, host_of_rank, parse_method(arguments).check,
                     arguments.whole_number("sample", 1, kMostCalls));
}

/// No output may take the place of an input, or of another output.
void require_own_files(const Arguments& arguments, std::vector<std::string> inputs) {
  append(inputs, arguments.values("config"));
  Outputs outputs = parse_outputs(arguments);
  require_writable(outputs, inputs);
  if (const auto path = arguments.value("save-workload")) {
    append(inputs, arguments.values("output"));
    require_own_file("--save-workload", *path, inputs);
  }
}

void save(const Script& script, const Arguments& arguments) {
  if (const auto path = arguments.value("save-workload")) {
    replace_file(*path, render_script(script));
  }
}

WorkloadSummary predicted(const Script& script, const ReplayPlan& plan, int ranks, CheckMode check,
                          std::span<const Report> measured) {
  const Prediction prediction = predict(plan, measured);
  WorkloadSummary summary = summarise_workload(script, plan, ranks, check, prediction.cases);
  summary.times = WorkloadTimes::predicted;
  summary.step_us = prediction.step.total_us;
  summary.communication_us = prediction.step.communication_us;
  summary.assumptions.push_back(prediction.assumption);
  summary.timeline = timeline_of(plan.workload, prediction.spans);
  return summary;
}

/// It needs no backend, so it works for any number of ranks.
int describe_without_running(const Arguments& arguments, const Launch& launch) {
  if (launch.rank != 0) return 0;
  StepSource source = read_step_source(arguments);
  const auto ranks =
      static_cast<int>(arguments.whole_number("ranks", 1, kMostRanks)
                           .value_or(launch.world_size > 1 ? launch.world_size : source.ranks));
  const auto hosts = arguments.whole_number("virtual-hosts", 1, std::uint64_t(ranks))
                         .value_or(std::max(launch.hosts, 1));
  std::vector<int> host_of_rank(static_cast<std::size_t>(ranks));
  for (std::size_t rank = 0; rank < host_of_rank.size(); ++rank) {
    host_of_rank[rank] = static_cast<int>(rank * hosts / host_of_rank.size());
  }
  const Script script = source.script(ranks);
  const ReplayPlan plan = plan_for(script, host_of_rank, arguments);
  const CheckMode check = parse_method(arguments).check;

  Report report{.run = {.tool_version = std::string(version()),
                        .command = "replay",
                        .world_size = ranks,
                        .labels = parse_labels(arguments),
                        .settings = settings_of(arguments)}};
  Outputs outputs = parse_outputs(arguments);
  if (arguments.has("predict-from")) {
    const std::vector<Report> measured = read_reports(listed_files(arguments, "predict-from"));
    append(source.files, sources_of(measured));
    report.workload = arguments.blaming(
        "predict-from", [&] { return predicted(script, plan, ranks, check, measured); });
  } else {
    report.workload = summarise_workload(script, plan, ranks, check);
    outputs.files.clear();  // as in run, a dry run leaves the last real report in place
  }
  require_own_files(arguments, source.files);
  set_status(report);
  save(script, arguments);
  deliver(outputs, report);
  return 0;
}

int replay(const Arguments& flags) {
  const Launch own_launch = detect_launch(environment_variable);
  const Arguments arguments = with_config_and_preset(flags, replay_options());
  if (arguments.toggle("dry-run") || arguments.has("predict-from")) {
    return describe_without_running(arguments, own_launch);
  }

  std::optional<StepSource> source;  // on rank 0
  JobSpec spec{.command = "replay", .options = replay_options()};
  spec.printer.row = [](const Report&, std::size_t, Colour) { return std::string(); };
  if (own_launch.launcher == Launcher::none) {
    source = read_step_source(arguments);
    if (source->ranks > kMostRanksByDefault && !arguments.has("ranks")) {
      throw UsageError(
          "the step needs {} ranks. Start them with srun or mpirun, or use --ranks, --dry-run or "
          "--predict-from.",
          source->ranks);
    }
    if (source->ranks > 1) spec.defaults.set("ranks", {std::to_string(source->ranks)});
  }
  Method method;
  std::vector<Expectation> expectations;
  spec.configure = [&](const Arguments&, const JobSettings& job, const Launch& launch) {
    method = parse_method(arguments);
    expectations = job.expectations;
    if (launch.rank != 0) return Properties();
    if (!source) source = read_step_source(arguments);
    for (const std::string& file : source->files) {
      if (own_launch.launcher != Launcher::none || !is_device_or_pipe(file)) continue;
      throw UsageError("{} is a pipe or a device, but it must be read twice. Save it to a file.",
                       file);
    }
    require_own_files(arguments, source->files);
    return Properties();
  };
  spec.preview = [&](const JobSettings&, const Cluster& cluster, std::string_view) {
    if (own_launch.launcher != Launcher::none) return false;
    plan_for(source.value().script(int(cluster.host_of_rank.size())), cluster.host_of_rank,
             arguments);
    return false;
  };
  spec.work = [&](Job& job) {
    std::string text;
    if (job.session.is_leader()) {
      const Script script = source.value().script(job.session.world_size());
      // A bad step is refused here, before the other ranks get it.
      plan_for(script, job.cluster.host_of_rank, arguments);
      save(script, arguments);
      text = render_script(script);
    }
    const Script script = parse_script(job.session.broadcast(text), "the workload");
    replay_step(job, script, plan_for(script, job.cluster.host_of_rank, arguments), method);
  };
  spec.sum_up = name_groups_of_lost_ranks;
  spec.judge = [&](Report& report) {
    append(report.findings, check_ceilings(report));
    judge_expectations(report, expectations, report.results);
  };
  return run_job(flags, spec);
}

}  // namespace

Command replay_command() {
  return {
      .name = "replay",
      .summary = "Check and time the communication of one training step, from a model or a trace",
      .examples = kReplayExamples,
      .options = replay_options(),
      .run = replay};
}

}  // namespace collbench
