#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/verdicts.hpp"

namespace collbench {

/// The exit codes that a health-check framework expects for each verdict.
struct ExitStyle {
  std::string_view name;
  std::string_view aliases;
  std::array<int, kHealthVerdicts.size()> codes;

  int code_for(HealthVerdict verdict) const { return codes.at(static_cast<std::size_t>(verdict)); }
};

/// Throws UsageError.
const ExitStyle* parse_exit_style(std::string_view name);

/// For a command line that has failed. If it was meant as a framework's health check, even with a
/// typo in the command, the flag or the style, this prints the verdict "unknown" and returns that
/// framework's code for it. The usual code would drain the host.
std::optional<int> fail_as_health_check(const std::vector<std::string>& words,
                                        std::string_view error);

/// The same, where the style is known.
int answer_unknown(const ExitStyle& style, std::string_view error);

}  // namespace collbench
