#include "tool/commands/commands.hpp"

#include "tool/commands/compare.hpp"
#include "tool/commands/diagnose.hpp"
#include "tool/commands/health/health.hpp"
#include "tool/commands/info.hpp"
#include "tool/commands/nccl_tests/nccl_tests.hpp"
#include "tool/commands/postmortem.hpp"
#include "tool/commands/replay.hpp"
#include "tool/commands/report.hpp"
#include "tool/commands/run/run.hpp"
#include "tool/commands/tune.hpp"

namespace collbench {

std::vector<Command> all_commands() {
  return {run_command(),        health_command(), diagnose_command(), postmortem_command(),
          compare_command(),    report_command(), replay_command(),   tune_command(),
          nccl_tests_command(), info_command()};
}

}  // namespace collbench
