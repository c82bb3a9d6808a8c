#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reporters/readers/logged_test.hpp"

namespace collbench::logs {

/// The strategy of a case whose size is one rank's part, so that it matches no case of ours.
inline constexpr std::string_view kSizePerRank = "size_per_rank";

/// Says that the log names no collective, and which one its table fits, if only one does.
Finding unnamed_collective(const std::optional<std::string>& deduced);

/// The test's report, whose results are complete, with its findings and status.
Report judged(LoggedTest test);

}  // namespace collbench::logs
