#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"
#include "reporters/writers/plain_text.hpp"

namespace collbench {

// The summary format: one screen for a person, with the verdict last. Scripts should not parse it.

std::string render_summary(std::span<const Report> reports, Colour colour);
std::string render_acceptance_summary(std::span<const Report> reports, Colour colour);

}  // namespace collbench
