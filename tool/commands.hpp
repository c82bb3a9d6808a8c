#pragma once

#include <vector>

#include "tool/command.hpp"

namespace collbench {

std::vector<Command> all_commands();

}  // namespace collbench
