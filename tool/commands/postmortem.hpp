#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command postmortem_command();

}  // namespace collbench
