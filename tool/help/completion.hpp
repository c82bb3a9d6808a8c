#pragma once

#include <span>
#include <string>

#include "tool/options/command.hpp"

namespace collbench {

/// What the last of the words could be completed to. Each line has a word, and may go on with a tab
/// and its help. The words are those after the program's name, with `--flag=value` given as two.
std::string completions(std::span<const Command> commands, std::span<const std::string> words);

}  // namespace collbench
