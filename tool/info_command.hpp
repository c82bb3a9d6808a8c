#pragma once

#include "tool/command.hpp"

namespace collbench {

Command info_command();

}  // namespace collbench
