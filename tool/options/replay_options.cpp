#include "tool/options/replay_options.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/saved_json.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/replay/traced_script.hpp"
#include "collectives/workloads/replay/transformer_script.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/job_files.hpp"
#include "tool/options/job_options.hpp"
#include "tool/options/run_options.hpp"

namespace collbench {
namespace {

constexpr auto kValue = Option::Kind::value;
constexpr auto kToggle = Option::Kind::toggle;
constexpr std::string_view kModel = "With --model";

std::vector<Option> model_options() {
  std::vector<Option> options = parallel_options(kModel);
  options.insert(
      options.end(),
      {{"seq-len", kValue, "N", "Tokens in a sequence (default: the model's maximum, up to 8192)",
        kModel},
       {"micro-batch-size", kValue, "N", "Sequences in a micro-batch (default 1)", kModel},
       {"micro-batches", kValue, "N", "Micro-batches in a step (default: one per pipeline stage)",
        kModel},
       {"sequence-parallel", kToggle, "",
        "Also split the sequence across the tensor-parallel ranks", kModel},
       {"sharding", kValue, "NAME", "Data-parallel sharding: ddp (default), zero1, zero2, fsdp",
        kModel},
       {"dtype", kValue, "TYPE",
        "Type of activations and parameters (default: from the model, or bfloat16)", kModel},
       {"grad-dtype", kValue, "TYPE", "Type of gradients (default float32)", kModel},
       {"bucket-size", kValue, "SIZE", "Size of the gradient buckets (default 25M)", kModel},
       {"skew", kValue, "NAME", "Load across the experts: even (default), ramp, zipf, single",
        kModel}});
  return options;
}

TrainingSettings parse_training(const Arguments& arguments) {
  const auto named = [&](std::string_view flag, const auto& table) {
    return arguments.parsed(flag,
                            [&](auto& text) { return row_named(table, "value", text).value; });
  };
  const TrainingSettings usual;
  return {.parallelism = parse_parallel_flags(arguments).value_or(Parallelism()),
          .sequence_length = arguments.whole_number("seq-len", 1, 1 << 24),
          .micro_batch_size = arguments.whole_number("micro-batch-size", 1, 1024).value_or(1),
          .micro_batches = arguments.whole_number("micro-batches", 1, 100'000),
          .sequence_parallel = arguments.toggle("sequence-parallel"),
          .sharding = named("sharding", kShardings).value_or(usual.sharding),
          .type = named("dtype", kDataTypes),
          .gradient_type = named("grad-dtype", kDataTypes).value_or(usual.gradient_type),
          .bucket_bytes = arguments.parsed("bucket-size", parse_bytes),
          .skew = named("skew", kSkews).value_or(usual.skew)};
}

StepSource from_model(std::filesystem::path path, const TrainingSettings& settings) {
  constexpr std::size_t kLargestConfigBytes = 16 * kMiB;
  std::error_code problem;
  if (!exists(path, problem) && !problem) {
    throw UsageError(
        "--model: {} does not exist. Use the path of a Hugging Face config.json, or of its folder.",
        path.string());
  }
  if (is_directory(path, problem)) path /= "config.json";
  const Transformer model = parse_transformer(
      parse_saved_json(read_file(path, kLargestConfigBytes), path.string()), path.string());
  return {settings.parallelism.ranks(), {path.string()}, [model, settings](int world_size) {
            return transformer_script(model, settings, world_size);
          }};
}

StepSource from_script(const Script& script, std::vector<std::string> files) {
  const int ranks = script.parallelism ? script.parallelism->ranks() : 1;
  return {script.world_size.value_or(ranks), std::move(files), [script](int) { return script; }};
}

StepSource from_traces(const std::vector<std::string>& paths) {
  JobFiles files = read_job_files(paths);
  std::vector<std::string> read;
  read.reserve(files.traces.size());
  for (const Trace& trace : files.traces) read.push_back(trace.file);
  return from_script(traced_script(std::move(files)), std::move(read));
}

}  // namespace

std::vector<Option> replay_options() {
  constexpr std::string_view kWhat = "What to replay";
  constexpr std::string_view kHow = "Timing and checking";
  std::vector<Option> options{
      {"model", kValue, "FILE", "Build the step from a model's Hugging Face config.json", kWhat},
      {"trace", Option::Kind::files, "FILES",
       "Read the step from PyTorch profiler traces or flight recorder dumps, or their folder",
       kWhat},
      {"workload", kValue, "FILE", "Read the step from a workload file (see --save-workload)",
       kWhat},
      {"save-workload", kValue, "FILE", "Save the step as a workload file that you can edit",
       kWhat},
      {"dry-run", kToggle, "", "List the calls, bytes and memory, without running them", kWhat},
      {"predict-from", Option::Kind::files, "FILES",
       "Estimate the step's time from reports of 'collbench run', without running it", kWhat}};
  append(options, model_options());
  options.insert(
      options.end(),
      {{"iters", kValue, "N", "Time exactly N steps (default: 10 or more)", kHow},
       {"warmup", kValue, "N", "Run exactly N warm-up steps (default: 1 or more)", kHow},
       {"sample", kValue, "N", "Run at most N layers and N micro-batches, and scale up their times",
        kHow},
       {"check", kValue, "WHEN",
        "Steps to check: ends (first and last; default), every (needs more memory), off", kHow},
       overlap_option()});
  append(options, job_options());
  options.push_back(link_rate_option());
  options.push_back(exclude_file_option());
  return options;
}

StepSource read_step_source(const Arguments& arguments) {
  constexpr std::size_t kLargestWorkloadBytes = 128 * kMiB;
  if (std::ranges::count_if(std::array{"model", "trace", "workload"},
                            [&](const char* flag) { return arguments.has(flag); }) != 1) {
    throw UsageError(
        "replay needs exactly one of --model, --trace and --workload, as in 'collbench replay "
        "--model config.json --parallel tp=2,dp=2'.");
  }
  if (const auto path = arguments.value("model")) {
    return from_model(*path, parse_training(arguments));
  }
  for (const Option& option : model_options()) {
    if (!arguments.has(option.name)) continue;
    throw UsageError("--{} only applies to --model, not to a trace or a workload. Remove it.",
                     option.name);
  }
  if (const auto path = arguments.value("workload")) {
    return from_script(parse_script(read_file(*path, kLargestWorkloadBytes), *path), {*path});
  }
  return from_traces(listed_files(arguments, "trace"));
}

}  // namespace collbench
