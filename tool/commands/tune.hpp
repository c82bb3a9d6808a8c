#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command tune_command();

}  // namespace collbench
