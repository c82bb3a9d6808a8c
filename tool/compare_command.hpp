#pragma once

#include "tool/command.hpp"

namespace collbench {

Command compare_command();

}  // namespace collbench
