#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

/// A report's sweeps, a row each: minimum latency, peak bandwidth, share of the ceiling and status.
class SweepOverview {
 public:
  explicit SweepOverview(const Report& report);

  /// If the sweeps need more than `most_rows`, those of one collective and layout share a row; and
  /// if that is still too many, so do the collectives that training uses least. Only then are rows
  /// left out, those with a failure last.
  Table table(std::size_t most_rows) const;

  /// The figures of one sweep, or the best of several.
  struct Line {
    std::string collective;
    std::string variant;  // what tells it from the collective's other sweeps
    std::string layout;
    std::optional<int> group_size;
    std::optional<double> latency_us;
    std::optional<double> gbytes_s;
    std::optional<double> share;
    bool is_share_judged = false;
    std::array<std::size_t, kResultStatuses.size()> statuses{};
    bool is_slow = false;
  };

 private:
  std::vector<Line> sweeps_;
  std::string sizes_;
  bool has_bus_bandwidth_ = false;
};

}  // namespace collbench
