#include "tool/commands/postmortem.hpp"

#include "collectives/analysis/hangs/postmortem.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/version.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "tool/io/job_files.hpp"
#include "tool/io/outputs.hpp"
#include "tool/options/config.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

std::vector<Option> postmortem_options() {
  std::vector<Option> options{
      {"ranks", Option::Kind::value, "N",
       "Number of ranks in the job, if its files do not state it"},
      config_option(),
      exclude_file_option(),
      label_option(),
  };
  append(options, output_options());
  return options;
}

/// A report of an earlier call may lie in a folder that is read, so only what was read is an input.
std::vector<std::string> inputs_of(const JobFiles& files, const Arguments& arguments) {
  std::vector<std::string> inputs = arguments.values("config");
  append(inputs, arguments.operands);
  for (const Trace& trace : files.traces) inputs.push_back(trace.file);
  for (const JobLog& log : files.logs) inputs.push_back(log.file);
  return inputs;
}

void add_bus_bandwidths(std::vector<CollectiveUse>& uses) {
  for (CollectiveUse& use : uses) {
    const auto* collective = find_named(logs::kLoggedCollectives, use.collective);
    if (collective == nullptr || !use.algbw_gbytes_s || !use.group_size) continue;
    use.busbw_gbytes_s = *use.algbw_gbytes_s * logs::bus_factor(*collective, *use.group_size);
  }
}

int examine(const Arguments& flags) {
  if (flags.operands.empty()) {
    throw UsageError(
        "postmortem needs a job's dumps, traces or logs, as in 'collbench postmortem dumps/ "
        "slurm-42.out'.");
  }
  const Arguments arguments = with_config_and_preset(flags, postmortem_options());
  const Outputs outputs = parse_outputs(arguments);
  const Properties labels = parse_labels(arguments);
  const auto ranks = arguments.whole_number("ranks", 1, kMostRanks);

  JobFiles files = read_job_files(flags.operands);
  if (ranks) files.world_size = static_cast<int>(*ranks);
  require_writable(outputs, inputs_of(files, arguments));

  Report report = examine_job(std::move(files));
  add_bus_bandwidths(report.postmortem->collectives);
  report.run.tool_version = version();
  report.run.labels = labels;
  report.run.source = valid_utf8(some_of(flags.operands, 2));
  tell_why_if_quiet(outputs, report);
  deliver(outputs, report);
  write_exclude_file(outputs, report);
  return report.exit_code;
}

}  // namespace

Command postmortem_command() {
  return {
      .name = "postmortem",
      .summary = "Find the rank that hung or slowed a PyTorch job, from its dumps, traces and logs",
      .examples =
          "  collbench postmortem dumps/\n"
          "  collbench postmortem dumps/ slurm-42.out --exclude-file drain.txt\n"
          "  collbench postmortem traces/ --output slow.html",
      .operands = "FILES",
      .operands_help =
          "Flight recorder dumps, profiler traces and logs of one job, or folders of them",
      .options = postmortem_options(),
      .run = examine};
}

}  // namespace collbench
