#pragma once

#include "tool/options/command.hpp"

namespace collbench {

Command report_command();

}  // namespace collbench
