#pragma once

#include "tool/command.hpp"

namespace collbench {

Command diagnose_command();

}  // namespace collbench
