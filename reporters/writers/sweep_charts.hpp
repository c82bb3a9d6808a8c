#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// One report's results in one table.
struct SweepRun {
  const Report* report = nullptr;
  std::string name;  // empty when there is no other report
  std::vector<const Result*> results;
  std::size_t style = 0;  // of its line
  std::string series;     // of like runs; empty when there is only one
};

/// Bandwidth and time against size, with a line for each run and strategy.
std::string size_charts_html(std::span<const SweepRun> runs);

/// From run to run, the bandwidth at the largest size and the time at the smallest. Each series
/// has a line, with marks for its steps and the changes in its environment. The runs are in order,
/// oldest first.
std::string trend_charts_html(std::span<const SweepRun> runs);

}  // namespace collbench
