#pragma once

#include <span>
#include <string>

#include "tool/options/command.hpp"

namespace collbench {

/// collbench(1), in roff.
std::string man_page(std::span<const Command> commands);

}  // namespace collbench
