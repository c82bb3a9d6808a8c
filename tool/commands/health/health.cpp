#include "tool/commands/health/health.hpp"

#include <algorithm>

#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"
#include "collectives/health/health.hpp"
#include "collectives/launch/children.hpp"
#include "reporters/json/json.hpp"
#include "tool/commands/health/exit_style.hpp"
#include "tool/io/outputs.hpp"
#include "tool/io/terminal.hpp"
#include "tool/options/config.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

constexpr std::string_view kHealthExamples =
    R"(  collbench health
  collbench health --expect-gpus 8 --expect-adapters 8 --exit-style slurm
  collbench health --expect-busbw all_reduce=80% --output health.json)";

// No host has more, so a typo such as 88 is bad input and drains nothing.
constexpr std::uint64_t kMostGpus = 32;
constexpr std::uint64_t kMostAdapters = 64;

std::vector<Option> health_options() {
  constexpr auto kValue = Option::Kind::value;
  constexpr std::string_view kVerdict = "Verdict";
  std::vector<Option> options{
      {"timeout", kValue, "TIME", "Time limit for the whole check (default 25s)"},
      {"backend", kValue, "NAME", "Backend for a host without GPUs: auto (default), mpi, gloo"},
      {"expect-gpus", kValue, "N", "Report a fault if the host has fewer than N GPUs", kVerdict},
      {"expect-adapters", kValue, "N", "Report a fault if fewer than N RDMA ports are active",
       kVerdict},
      {"expect-busbw", Option::Kind::repeated, "RULE",
       "Minimum bus bandwidth: all_reduce=450 (GB/s), or =80% of the hardware ceiling", kVerdict},
      {"exit-style", kValue, "NAME", "Use the exit codes of slurm, nagios or node-problem-detector",
       kVerdict}};
  constexpr std::array<std::string_view, 6> kOfRun{"config", "nccl-library", "host-name",
                                                   "label",  "output",       "format"};
  std::ranges::copy_if(job_options(), std::back_inserter(options), [&](const Option& option) {
    return std::ranges::count(kOfRun, option.name) > 0;
  });
  options.push_back(
      {"quiet", Option::Kind::toggle, "", "Print only the one-line verdict", "Output"});
  return options;
}

HealthSettings parse_health_settings(const Arguments& arguments) {
  HealthSettings settings{
      .job = parse_job_settings(arguments),
      .timeout = arguments.parsed("timeout", parse_duration).value_or(HealthSettings().timeout),
      .expected_adapters =
          std::optional<int>(arguments.whole_number("expect-adapters", 1, kMostAdapters)),
      .program = own_command().front(),
      .decode = [](const std::string& text) { return parse_json_reports(text).at(0); }};
  settings.job.expected_gpus =
      std::optional<int>(arguments.whole_number("expect-gpus", 1, kMostGpus));
  for (const Expectation& rule : settings.job.expectations) {
    const auto is_measured = [&](const char* layout) {
      return matches(rule, {.collective = "all_reduce", .layout = layout});
    };
    if (is_measured("world") || is_measured("node")) continue;
    throw UsageError("--expect-busbw {} matches no case. health measures all_reduce@node.",
                     rule.rule);
  }
  return settings;
}

/// Returns the exit code, in that style if there is one.
int check_and_report(const Arguments& arguments, const ExitStyle* style) {
  const HealthSettings settings = parse_health_settings(arguments);
  const Outputs outputs = parse_outputs(arguments);
  require_writable(outputs, arguments.values("config"));
  const RunInfo run{.tool_version = std::string(version()),
                    .command = "health",
                    .started_at = now_utc(),
                    .labels = settings.job.labels,
                    .settings = settings_of(arguments)};
  // If this process is killed, the files must not still show an earlier pass.
  Outputs files{outputs.files};
  std::erase_if(files.files, [](const OutputFile& file) { return is_device_or_pipe(file.path); });
  deliver(files, Report{.run = run});

  const Report report = check_health(settings, run);
  const Health& health = report.health.value();
  int exit_code = report.exit_code;
  try {
    if (outputs.standard_output == nullptr) print(health.summary + "\n");
    deliver(outputs, report);
  } catch (const EnvironmentError& error) {
    tell(error.what());
    exit_code = worse_exit_code(exit_code, static_cast<int>(error.code()));
  }
  return style != nullptr ? style->code_for(health.verdict) : exit_code;
}

int run_health(const Arguments& flags) {
  const Arguments arguments = with_config_and_preset(flags, health_options());
  const ExitStyle* style = arguments.parsed("exit-style", parse_exit_style).value_or(nullptr);
  try {
    return check_and_report(arguments, style);
  } catch (const std::exception& error) {
    if (style == nullptr) throw;
    return answer_unknown(*style, error.what());
  }
}

}  // namespace

Command health_command() {
  return {.name = "health",
          .summary = "Test this host's GPUs and network adapters, and say whether it can run jobs",
          .examples = kHealthExamples,
          .options = health_options(),
          .run = run_health};
}

}  // namespace collbench
