#include "tool/commands.hpp"

#include "tool/report_command.hpp"

namespace collbench {

std::vector<Command> all_commands() { return {report_command()}; }

}  // namespace collbench
