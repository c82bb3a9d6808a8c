#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/core/units.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

inline constexpr std::size_t kLargestInputBytes = 256 * kMiB;
/// Our own JSON may be larger, as it is parsed while it is read.
inline constexpr std::size_t kLargestReportBytes = 16 * kGiB;

/// Whether text that starts like this can be given to `parse_json_reports` as it is.
bool is_json(std::string_view text);

/// What the user knows of other tools' logs. What a log itself says has priority.
struct LogFacts {
  std::optional<std::string> collective;
  std::optional<std::string> dtype;
  std::optional<int> ranks;
  std::optional<std::string> backend;
  std::optional<std::string> timing;
  std::optional<std::string> started_at;
  bool complete = false;  // a table that has no footer did run to its end
};

/// Tells by content our JSON, the JSON and text of nccl-tests and rccl-tests, and the text of OSU
/// and IMB. Gives one report per launch, in the order of the file: a test that died has a
/// `failed_test` finding, and maybe no results. Throws UsageError when there is no test at all.
std::vector<Report> parse_reports(std::string_view bytes, const LogFacts& facts = {});

}  // namespace collbench
