#include "tool/commands/nccl_tests/nccl_tests.hpp"

#include <filesystem>

#include "collectives/core/files.hpp"
#include "reporters/readers/vocabulary.hpp"
#include "tool/commands/nccl_tests/flags.hpp"
#include "tool/commands/run/run.hpp"

namespace collbench {
namespace {

constexpr std::string_view kName = "nccl-tests";

int run_test(const Arguments& arguments) {
  const Translation translation = translate_nccl_tests(arguments, environment_variable);
  const NcclTest& test = translation.test;
  const Printer printer{
      .opening = [&](const Report& report, Colour) { return nccl_tests_opening(test, report); },
      .row = [&](const Report& report, std::size_t index,
                 Colour) { return nccl_tests_row(test, report, index); },
      .closing = [&](const Report& report, Colour) { return nccl_tests_closing(test, report); },
      .prefers_summary = [] { return false; },
      .logs_progress = false};  // its parsers read logs that hold both streams
  return run_sweep(translation.run_flags, printer, [&](Report& report) {
    if (const auto finding = check_min_bandwidth(test, report)) report.findings.push_back(*finding);
  });
}

}  // namespace

Command nccl_tests_command() {
  return {.name = kName,
          .summary = "Run like nccl-tests, with the same flags and table, on any backend",
          .examples =
              "  collbench nccl-tests all_reduce_perf -b 8 -e 128M -f 2 -g 8\n"
              "  NCCL_TESTS_SPLIT='MOD 8' mpirun \\\n"
              "    collbench nccl-tests alltoall_perf -b 1M -e 1G -f 4",
          .operands = "TEST",
          .operands_help = "Name of an nccl-tests program, such as all_reduce_perf",
          .options = nccl_tests_options(),
          .run = run_test};
}

std::vector<std::string> command_words(int argc, char** argv) {
  if (argc == 0) return {};
  std::vector<std::string> words(argv + 1, argv + argc);
  const std::string program = std::filesystem::path(argv[0]).filename();
  const bool is_link = logs::collective_of_program(program) && !program.starts_with("collbench");
  if (is_link) words.insert(words.begin(), {std::string(kName), program});
  return words;
}

}  // namespace collbench
