#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace collbench {

inline constexpr std::size_t kMostCases = 1'000'000;

struct Size {
  std::uint64_t bytes = 0;
  bool from_range = false;
};

/// One item of --sizes: "4K", "8:16M" (doubling), "8:16M:x4" or "1M:8M:+1M". Throws UsageError.
std::vector<Size> parse_sizes(std::string_view item);

/// A size above zero. Throws UsageError.
std::uint64_t parse_size(std::string_view text);

}  // namespace collbench
