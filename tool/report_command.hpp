#pragma once

#include "tool/command.hpp"

namespace collbench {

Command report_command();

}  // namespace collbench
