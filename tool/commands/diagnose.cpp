#include "tool/commands/diagnose.hpp"

#include <algorithm>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/diagnose/blame/saved.hpp"
#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/diagnose.hpp"
#include "collectives/inventory/limits.hpp"
#include "collectives/job/gates.hpp"
#include "tool/commands/job_command.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/outputs.hpp"
#include "tool/options/diagnose_options.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kDiagnoseExamples =
    R"(  srun -N 8 --ntasks-per-node 8 --gpus-per-node 8 --cpus-per-task 4 \
    collbench diagnose --output diagnosis.html --exclude-file drain.txt
  mpirun collbench diagnose --depth quick --expect-busbw all_reduce@node=450
  srun -N 64 --ntasks-per-node 8 --gpus-per-node 8 --cpus-per-task 4 \
    collbench diagnose --topology ibnetdiscover.txt --duration 10m
  collbench diagnose --ranks 8
  collbench diagnose --from pair-logs/)";

std::vector<Option> live_options() {
  std::vector<Option> options = diagnose_options();
  append(options, job_options());
  options.push_back(link_rate_option());
  return options;
}

int diagnose_files(const Arguments& arguments) {
  const std::set<std::string> usable{"from",   "threshold", "topology", "exclude-file",
                                     "output", "format",    "quiet",    "fail-on"};
  for (const auto& [name, entry] : arguments.entries()) {
    if (!usable.contains(name)) {
      throw UsageError(
          "--{} cannot be used with --from, which only reads saved files. Remove one of them.",
          name);
    }
  }
  const Outputs outputs = parse_outputs(arguments);
  const DiagnoseSettings settings = parse_diagnose_settings(arguments);
  const bool fail_on_warning = parse_job_settings(arguments).fail_on_warning;
  std::vector<Report> reports = read_every_run(listed_files(arguments, "from"));
  std::vector<std::string> inputs = sources_of(reports);
  append(inputs, arguments.values("topology"));
  require_writable(outputs, inputs);

  Report report = diagnose_saved(std::move(reports), settings.threshold, read_topology(arguments));
  blame_low_limits(report);
  try {
    write_exclude_file(outputs, report);
  } catch (const EnvironmentError& error) {
    report.findings.push_back(make_finding(Reason::cannot_write, {{"error", error.what()}}));
  }
  if (fail_on_warning) fail_on_warnings(report);
  set_status(report);
  tell_why_if_quiet(outputs, report);
  deliver(outputs, report);
  return report.exit_code;
}

void require_measurable(const Expectation& expectation, const Cluster& cluster) {
  const auto is_measured = [&](const char* layout) {
    return matches(expectation, {.collective = "all_reduce", .layout = layout});
  };
  const bool hosts_have_several_ranks =
      std::ranges::max(cluster.host_of_rank) + 1 < std::ssize(cluster.host_of_rank);
  if (is_measured("world") || (hosts_have_several_ranks && is_measured("node"))) return;
  throw UsageError(
      "--expect-busbw matches no case. diagnose measures all_reduce@world, and all_reduce@node on "
      "hosts with several ranks.");
}

int diagnose_live(const Arguments& flags) {
  DiagnoseSettings settings;
  std::vector<Expectation> expectations;
  JobSpec spec{.command = "diagnose",
               .options = live_options(),
               .start_without_absent = true,
               .makes_links = true};
  spec.sum_up = judge_pairs;
  spec.judge = [&](Report& report) { judge_bandwidth(report, expectations); };
  spec.configure = [&](const Arguments& arguments, const JobSettings& job, const Launch& launch) {
    settings = parse_diagnose_settings(arguments);
    expectations = job.expectations;
    if (settings.probe_timeout >= job.timeouts.progress) {
      throw UsageError(
          "--probe-timeout must be shorter than --timeout, or a dead link would end the job.");
    }
    if (launch.rank == 0) {
      const Outputs outputs = parse_outputs(arguments);
      std::vector<std::string> inputs = arguments.values("config");
      append(inputs, arguments.values("topology"));
      require_writable(outputs, inputs);
      settings.topology = read_topology(arguments);
    }
    return Properties();
  };
  spec.work = [&](Job& job) {
    if (job.session.world_size() < 2) {
      throw UsageError(
          "diagnose tests pairs, so it needs at least two ranks. Start more ranks, or check this "
          "one with 'collbench run'.");
    }
    for (const Expectation& expectation : job.settings.expectations) {
      require_measurable(expectation, job.cluster);
    }
    diagnose_cluster(job, settings);
  };
  return run_job(flags, spec);
}

}  // namespace

Command diagnose_command() {
  std::vector<Option> options = live_options();
  options.insert(options.begin(),
                 {"from", Option::Kind::files, "FILES",
                  "Analyse saved reports or pairwise nccl-tests logs, without running tests"});
  return {.name = "diagnose",
          .summary = "Test pairs of hosts, and find the faulty host, adapter, link, switch or rail",
          .examples = kDiagnoseExamples,
          .options = std::move(options),
          .run = [](const Arguments& flags) {
            return flags.has("from") ? diagnose_files(flags) : diagnose_live(flags);
          }};
}

}  // namespace collbench
