#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

inline constexpr int kSchemaVersion = 1;

/// One report as an object; several as an array of them.
std::string render_json(std::span<const Report> reports);

/// Reads what `render_json` wrote, in this release or an earlier one. Throws UsageError.
std::vector<Report> parse_json_reports(std::string_view text);

/// The same for text that is too large to hold. An empty piece ends it.
std::vector<Report> parse_json_reports(const std::function<std::string()>& next_piece);

}  // namespace collbench
