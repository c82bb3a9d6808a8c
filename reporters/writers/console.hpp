#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

std::string render_console(std::span<const Report> reports);

// The console format in three parts, so that a run can print each row as it is measured.

std::string console_opening(const Report& report);
/// The row of `report.results[index]`, under a new heading when it starts a table.
std::string console_row(const Report& report, std::size_t index);
/// Conclusions, findings and the verdict.
std::string console_closing(const Report& report);

/// One finding with its advice, safe to print on a terminal.
std::string console_finding(const Finding& finding);

}  // namespace collbench
