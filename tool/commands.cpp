#include "tool/commands.hpp"

namespace collbench {

std::vector<Command> all_commands() { return {}; }

}  // namespace collbench
