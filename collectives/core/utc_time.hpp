#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace collbench {

struct WrittenTime {
  std::chrono::system_clock::time_point utc;  // a time with no zone is taken as UTC
  bool lacks_zone = false;                    // it has a time of day, but no "Z" or offset
};

/// "2026-01-31", "2026-01-31T09:00:00Z" or "2026-01-31 10:00:00.5 +01:00". Empty for other text,
/// for a day that its month does not have, and outside the years 1970 to 2199.
std::optional<WrittenTime> parse_time(std::string_view text);

}  // namespace collbench
