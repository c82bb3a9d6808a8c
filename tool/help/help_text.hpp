#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tool/options/command.hpp"

namespace collbench {

// What --help prints. CLI11's own help does not break long lines.

std::string program_help(std::span<const Command> commands);
std::string command_help(const Command& command);

/// The headings of the command's flags, in the order of their first use.
std::vector<std::string_view> option_groups(const Command& command);

}  // namespace collbench
