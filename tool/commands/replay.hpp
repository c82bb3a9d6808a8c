#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command replay_command();

}  // namespace collbench
