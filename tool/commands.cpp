#include "tool/commands.hpp"

#include "tool/compare_command.hpp"
#include "tool/diagnose_command.hpp"
#include "tool/info_command.hpp"
#include "tool/nccl_tests_command.hpp"
#include "tool/report_command.hpp"
#include "tool/run_command.hpp"

namespace collbench {

std::vector<Command> all_commands() {
  return {run_command(),    diagnose_command(),   compare_command(),
          report_command(), nccl_tests_command(), info_command()};
}

}  // namespace collbench
