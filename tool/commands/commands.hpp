#pragma once

#include <vector>

#include "tool/options/command.hpp"

namespace collbench {

std::vector<Command> all_commands();

}  // namespace collbench
