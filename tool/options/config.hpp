#pragma once

#include <vector>

#include "tool/options/command.hpp"

namespace collbench {

/// The flags, over what --config says, over what --preset says. Throws UsageError.
Arguments with_config_and_preset(Arguments flags, const std::vector<Option>& options);

}  // namespace collbench
