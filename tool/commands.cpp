#include "tool/commands.hpp"

#include "tool/compare_command.hpp"
#include "tool/diagnose_command.hpp"
#include "tool/report_command.hpp"

namespace collbench {

std::vector<Command> all_commands() {
  return {diagnose_command(), compare_command(), report_command()};
}

}  // namespace collbench
