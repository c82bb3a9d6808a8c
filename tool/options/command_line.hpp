#pragma once

#include <string>
#include <vector>

#include "tool/options/command.hpp"

namespace collbench {

struct Invocation {
  const Command* command = nullptr;  // null when the user asked only for `text`
  Arguments arguments;
  std::string text;  // such as the help or the version
};

/// Throws UsageError.
Invocation parse_command_line(const std::vector<Command>& commands,
                              const std::vector<std::string>& words);

}  // namespace collbench
