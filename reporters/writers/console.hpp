#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "collectives/results/report.hpp"
#include "reporters/writers/plain_text.hpp"

namespace collbench {

std::string render_console(std::span<const Report> reports, Colour colour);
std::string render_acceptance_console(std::span<const Report> reports, Colour colour);

// The console format in three parts, so that a run can print each row as it is measured.

std::string console_opening(const Report& report, Colour colour);
/// The row of `report.results[index]`, under a new heading when it starts a table.
std::string console_row(const Report& report, std::size_t index, Colour colour);
/// Conclusions, findings and the verdict.
std::string console_closing(const Report& report, Colour colour);

}  // namespace collbench
