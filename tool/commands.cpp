#include "tool/commands.hpp"

#include "tool/compare_command.hpp"
#include "tool/report_command.hpp"

namespace collbench {

std::vector<Command> all_commands() { return {compare_command(), report_command()}; }

}  // namespace collbench
