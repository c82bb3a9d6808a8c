#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command compare_command();

}  // namespace collbench
