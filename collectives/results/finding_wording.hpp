#pragma once

#include <string>
#include <string_view>

#include "collectives/results/finding.hpp"

namespace collbench {

/// What was seen, with figures.
std::string message_of(const Finding& finding);

/// What to try next. May be empty.
std::string advice_of(const Finding& finding);

/// Whether the message is worded from a text that names this value, such as "case".
bool message_names(const Finding& finding, std::string_view value_name);

}  // namespace collbench
