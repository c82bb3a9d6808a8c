#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

// The formats that need no header of their own. Others reach them through formats.hpp.

std::string render_markdown(std::span<const Report> reports);
std::string render_html(std::span<const Report> reports);
std::string render_acceptance_markdown(std::span<const Report> reports);
std::string render_acceptance_html(std::span<const Report> reports);
std::string render_csv(std::span<const Report> reports);
std::string render_junit(std::span<const Report> reports);
std::string render_prometheus(std::span<const Report> reports);

}  // namespace collbench
