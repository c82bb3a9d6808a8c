#pragma once

#include <string_view>

namespace collbench {

std::string_view version();

}  // namespace collbench
