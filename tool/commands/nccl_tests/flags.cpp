#include "tool/commands/nccl_tests/flags.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/launch/own_ranks.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/plan/method.hpp"
#include "collectives/workloads/plan/sizes.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "tool/commands/nccl_tests/split.hpp"
#include "tool/commands/run/forecast.hpp"
#include "tool/options/baseline.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

/// A flag of nccl-tests that changes nothing here at its default, and cannot be honoured otherwise.
struct FixedFlag {
  char letter;
  std::string_view name;
  std::string_view value;  // empty when it has no default
  std::string_view instead;
};

constexpr std::array<FixedFlag, 12> kFixedFlags{{
    {'t', "nthreads", "1", "Each rank is a separate process; use -g N for N ranks"},
    {'m', "agg_iters", "1", "Calls are not grouped; raise -n"},
    {'y', "stream_null", "0", "Calls run on their own stream; remove this flag"},
    {'C', "report_cputime", "0", "Calls are always timed until they complete; remove this flag"},
    {'S', "report_timestamps", "0", "For the times of faults, use 'collbench run --duration'"},
    {'I', "per_iter_timing", "0", "For percentiles, use -z 3 --output FILE.json"},
    {'K', "per_iter_skip", "0", "Raise -w to exclude the first calls from timing"},
    {'M', "memory", "0", "For the memory per rank, use 'collbench run --dry-run'"},
    {'D', "device_implementation", "0", "Only NCCL's own kernels are run; remove this flag"},
    {'V', "device_cta_count", "16", "Only NCCL's own kernels are run; remove this flag"},
    {'x', "cta_policy", "0", "Set NCCL_CTA_POLICY instead"},
    {'J', "output_file", "", "Use --output FILE.json, which writes collbench's report"},
}};

std::vector<Option> their_options() {
  const auto flag = [](char letter, std::string_view name, std::string_view value,
                       std::string_view help) {
    return Option{name, Option::Kind::value, value, help, "As in nccl-tests", letter};
  };
  std::vector<Option> options{
      flag('b', "minbytes", "SIZE", "Smallest message size (default 32M)"),
      flag('e', "maxbytes", "SIZE", "Largest message size (default 32M)"),
      flag('i', "stepbytes", "SIZE", "Add this to the size at each step (default 1M)"),
      flag('f', "stepfactor", "N", "Multiply the size by N at each step, instead of adding"),
      flag('n', "iters", "N", "Number of timed calls (default 20)"),
      flag('w', "warmup_iters", "N", "Number of warm-up calls (default 1)"),
      flag('N', "run_cycles", "N",
           "Repeat the whole test N times (default 1); 0 repeats until stopped"),
      flag('c', "check", "N",
           "Calls to check: 0 none; 1 (default) or 2 the first and last; 3 or more all"),
      flag('o', "op", "OP", "Reduction: sum (default), prod, max, min, avg, all"),
      flag('d', "datatype", "TYPE",
           "Data type: float (default), half, bfloat16, double, int8, ..., all"),
      flag('r', "root", "RANK", "Root rank (default 0); -1 uses each rank in turn"),
      flag('z', "blocking", "N",
           "0 (default) runs calls back to back; 1 to 3 add a barrier before each call"),
      flag('a', "average", "N",
           "Time to report: 0 rank 0's, 1 mean (default), 2 fastest, 3 slowest"),
      flag('g', "ngpus", "N", "Number of ranks (GPUs) that each process starts (default 1)"),
      flag('G', "cudagraph", "N",
           "If N is above 0, capture the calls in CUDA graphs and replay them"),
      flag('R', "local_register", "N",
           "1 registers the buffers; 2 registers them as a symmetric window"),
      flag('T', "timeout", "SECONDS",
           "Report a hang after this long without progress (default 120)"),
      flag('u', "unalign", "N", "Shift the buffers by N elements"),
      flag('p', "parallel_init", "N", "No effect: ranks always start in parallel")};
  for (const FixedFlag& fixed : kFixedFlags) {
    options.push_back({fixed.name, Option::Kind::value, fixed.value.empty() ? "FILE" : fixed.value,
                       fixed.instead, "Not supported (only the value shown is accepted)",
                       fixed.letter});
  }
  return options;
}

std::vector<Option> our_options() {
  std::vector<Option> options = job_options();
  append(options, baseline_options());
  std::erase_if(options, [](const Option& option) {
    return option.name == "config" || option.name == "ranks" || option.name == "ranks-per-host" ||
           option.name == "timeout";
  });
  return options;
}

/// Makes errors name each flag by its letter, which is how scripts write it.
Arguments by_letter(Arguments arguments) {
  for (const Option& option : their_options()) {
    if (!arguments.has(option.name)) continue;
    arguments.set(option.name, arguments.values(option.name), fmt::format("-{}", option.letter));
  }
  return arguments;
}

void refuse_the_unsupported(const Arguments& given, std::string_view collective,
                            const Environment& environment) {
  for (const FixedFlag& flag : kFixedFlags) {
    const std::optional<std::string> value = given.value(flag.name);
    if (value && *value != flag.value) {
      throw UsageError("-{} {} is not supported. {}.", flag.letter, *value, flag.instead);
    }
  }
  if (given.value("op") == "mulsum") {
    throw UsageError("-o mulsum is not supported. Use -o avg, which scales a sum too.");
  }
  for (const char* name : {"NCCL_TESTS_ALLTOALLV_SPREAD", "NCCL_TESTS_ALLTOALLV_MATRIX_FILE"}) {
    if (!environment(name) || collective != "all_to_all_varlen") continue;
    throw UsageError(
        "{} is not supported. Use 'collbench run --collectives all_to_all_varlen --skew'.", name);
  }
}

const logs::LoggedCollective& collective_of(const Arguments& given) {
  if (given.operands.size() != 1) {
    throw UsageError("{}, as in 'collbench nccl-tests all_reduce_perf -b 8 -e 128M -f 2'.",
                     given.operands.empty() ? "name a test"
                                            : fmt::format("unexpected argument '{}'. Name one test",
                                                          given.operands.back()));
  }
  const std::string& word = given.operands.front();
  const std::string name = logs::collective_of_program(word).value_or(logs::collective_named(word));
  std::vector<std::string> programs;
  for (const logs::LoggedCollective& collective : logs::kLoggedCollectives) {
    if (collective.nccl_tests_program.empty()) continue;
    if (collective.name == name) return collective;
    programs.emplace_back(collective.nccl_tests_program);
  }
  reject_name("test", word, programs);
}

NcclTest parse_test(const Arguments& given, const logs::LoggedCollective& collective) {
  NcclTest test{.program = std::string(collective.nccl_tests_program)};
  test.gpus = static_cast<int>(given.whole_number("ngpus", 1, 1024).value_or(1));
  test.min_bytes = given.parsed("minbytes", parse_size).value_or(test.min_bytes);
  test.max_bytes = given.parsed("maxbytes", parse_size).value_or(test.max_bytes);
  if (test.min_bytes > test.max_bytes) {
    throw UsageError("-b {} is larger than -e {}. Set both; each is 32M by default.",
                     test.min_bytes, test.max_bytes);
  }
  test.step_bytes = given.parsed("stepbytes", parse_bytes).value_or(test.step_bytes);
  test.step_factor = given.whole_number("stepfactor", 0, kGiB).value_or(test.step_factor);
  test.warmup = given.whole_number("warmup_iters", 0, kMostCalls).value_or(test.warmup);
  test.iterations = given.whole_number("iters", 1, kMostCalls).value_or(test.iterations);
  test.checks = given.whole_number("check", 0, kMostCalls).value_or(test.checks);
  test.graph_launches = given.whole_number("cudagraph", 0, kMostCalls).value_or(0);
  test.misalign = given.whole_number("unalign", 0, kMiB).value_or(0);
  test.isolated = given.whole_number("blocking", 0, 3) > 0U || test.checks > 2;
  test.over_ranks = static_cast<OverRanks>(given.whole_number("average", 0, 3).value_or(1));
  test.both_placements =
      row_named(all_collectives(), "collective", collective.name).takes(kPlacement);
  return test;
}

std::string sizes_of(const NcclTest& test) {
  if (test.min_bytes == test.max_bytes) return std::to_string(test.min_bytes);
  const bool multiplies = test.step_factor > 1;
  return fmt::format("{}:{}:{}{}", test.min_bytes, test.max_bytes, multiplies ? 'x' : '+',
                     multiplies ? test.step_factor : test.step_bytes);
}

Arguments run_flags_of(const NcclTest& test, const Arguments& given, std::string_view collective) {
  Arguments flags;
  flags.command_line = given.command_line;
  for (const Option& option : our_options()) {
    if (given.has(option.name)) flags.set(option.name, given.values(option.name));
  }
  flags.set("collectives", {std::string(collective)});
  flags.set("sizes", {sizes_of(test)}, "-b, -e and -i");
  flags.set("ops", {given.value("op").value_or("sum")}, "-o");
  flags.set("dtypes", {given.value("datatype").value_or("float")}, "-d");
  flags.set("root", {given.value("root") == "-1" ? "all" : given.value("root").value_or("0")},
            "-r");
  flags.set("placement", {"both"});
  flags.set("pair-placements", {"true"});
  flags.set("align-blocks", {"true"});
  flags.set("ranks-per-host", {std::to_string(test.gpus)});
  flags.set("iters", {std::to_string(test.iterations)});
  flags.set("warmup", {std::to_string(test.warmup)});
  flags.set("misalign", {std::to_string(test.misalign)});
  flags.set("timing", {test.isolated ? "isolated" : "pipelined"});
  flags.set("check", {test.checks == 0 ? "off" : test.checks <= 2 ? "ends" : "every"});
  if (test.graph_launches > 0) flags.set("graph", {"true"});
  flags.set("span", {std::to_string(test.max_bytes)});
  if (const std::uint64_t how = given.whole_number("local_register", 0, 2).value_or(0)) {
    flags.set(how == 1 ? "register" : "symmetric", {"true"});
  }
  if (const auto cycles = given.whole_number("run_cycles", 0, kMostCalls); cycles && *cycles != 1) {
    flags.set("passes", {std::to_string(*cycles == 0 ? kEndlessPasses : *cycles)});
  }
  if (given.value("timeout").value_or("0") != "0") {
    flags.set("timeout", given.values("timeout"), "-T");
  }
  return flags;
}

}  // namespace

std::vector<Option> nccl_tests_options() {
  std::vector<Option> options = their_options();
  append(options, our_options());
  return options;
}

Translation translate_nccl_tests(const Arguments& arguments, const Environment& environment) {
  Arguments given = by_letter(arguments);
  const logs::LoggedCollective& collective = collective_of(given);
  refuse_the_unsupported(given, collective.name, environment);
  NcclTest test = parse_test(given, collective);
  if (const auto least = environment("NCCL_TESTS_MIN_BW")) {
    given.set("min-bw", {*least}, "NCCL_TESTS_MIN_BW");
  }
  test.min_busbw_gbytes_s = given.parsed("min-bw", parse_positive_number);

  Arguments flags = run_flags_of(test, given, collective.name);
  const Launch launch = detect_launch(environment);
  const int processes = is_own_rank(launch) ? launch.world_size / test.gpus : launch.world_size;
  flags.set("groups", {groups_of_split(environment, processes, test.gpus)});
  // It names the first GPU of a process, whose other ranks take the next ones. -1 is the default.
  if (const std::string first = environment("NCCL_TESTS_DEVICE").value_or("-1"); first != "-1") {
    given.set("device", {first}, "NCCL_TESTS_DEVICE");
    const auto index =
        static_cast<std::uint64_t>(is_own_rank(launch) ? launch.rank % test.gpus : 0);
    flags.set("gpu", {std::to_string(given.whole_number("device", 0, 1024).value_or(0) + index)});
  }
  return {std::move(test), std::move(flags)};
}

}  // namespace collbench
