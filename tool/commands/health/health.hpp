#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command health_command();

}  // namespace collbench
