#pragma once

#include <string>
#include <string_view>

namespace collbench {

std::string_view version();

/// "2.28.7" from 22807.
std::string nccl_version_name(int code);

}  // namespace collbench
