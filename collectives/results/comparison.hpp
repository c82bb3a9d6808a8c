#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

/// In the order in which they are shown.
enum class CaseVerdict : std::uint8_t {
  regressed,
  inconclusive,  // it changed by more than the threshold, but noise could explain that
  improved,
  missing,
  added,
  unchanged
};

inline constexpr std::array<Named<CaseVerdict>, 6> kCaseVerdicts{{
    {CaseVerdict::regressed, "regressed"},
    {CaseVerdict::inconclusive, "inconclusive"},
    {CaseVerdict::improved, "improved"},
    {CaseVerdict::missing, "missing"},
    {CaseVerdict::added, "new"},
    {CaseVerdict::unchanged, "unchanged"},
}};

/// Changes are fractions of the baseline's time: 0.3 is 30% slower.
struct CaseComparison {
  std::string case_id;
  CaseVerdict verdict = CaseVerdict::unchanged;
  std::optional<double> baseline_us;
  std::optional<double> new_us;
  std::optional<double> change;
  std::optional<double> detectable_slowdown;
  int baseline_launches = 0;
  int new_launches = 0;
};

struct EnvironmentChange {
  std::string what;
  std::optional<std::string> before;
  std::optional<std::string> after;
};

struct Comparison {
  double threshold = 0.1;
  std::vector<std::string> new_files;
  std::vector<std::string> baseline_files;
  std::vector<std::string> left_out;  // each a file and the reason
  std::vector<CaseComparison> cases;  // by verdict, the largest change first
  std::vector<EnvironmentChange> changes;
};

}  // namespace collbench
