#pragma once

#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

/// The findings' messages, one a line.
inline std::string messages(const Report& report) {
  std::string text;
  for (const Finding& finding : report.findings) text += finding.message + "\n";
  return text;
}

}  // namespace collbench
