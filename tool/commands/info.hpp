#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command info_command();

}  // namespace collbench
