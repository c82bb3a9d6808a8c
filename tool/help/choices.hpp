#pragma once

#include <string_view>
#include <vector>

namespace collbench {

/// The names that completion offers as a flag's value, or for a command's operands, such as "TEST".
/// There are none for a number or a file.
std::vector<std::string_view> choices_for(std::string_view command, std::string_view flag);

}  // namespace collbench
