#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command diagnose_command();

}  // namespace collbench
