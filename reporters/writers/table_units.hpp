#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace collbench {

/// How a table writes its figures. Scripts parse the console format, so its columns keep one unit
/// each, and their titles. In the other formats each figure has the unit that suits it.
struct TableUnits {
  bool are_fixed = false;

  std::string time(std::optional<double> time_us) const;
  std::string bandwidth(std::optional<double> gbytes_s) const;
  std::string size(std::uint64_t bytes) const;

  std::string title(std::string_view fixed, std::string_view scaled) const {
    return std::string(are_fixed ? fixed : scaled);
  }
  /// "median us", or just "median".
  std::string time_title(std::string_view name) const {
    return std::string(name) + (are_fixed ? " us" : "");
  }
  /// " in GB/s" for a note, if the cells do not say so.
  std::string in_gbytes_s() const { return are_fixed ? " in GB/s" : ""; }
};

inline constexpr TableUnits kFixedUnits{.are_fixed = true};
inline constexpr TableUnits kScaledUnits{.are_fixed = false};

}  // namespace collbench
