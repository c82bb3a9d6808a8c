#pragma once

#include <span>
#include <string>
#include <vector>

#include "reporters/writers/sweep_charts.hpp"

namespace collbench {

/// The reports' places, oldest first. Those with no time keep their order, before the rest.
std::vector<std::size_t> order_in_time(std::span<const Report> reports);

/// The charts of several reports. A series of like runs has one colour on the whole page, given in
/// the order in which the series began.
class TrendCharts {
 public:
  explicit TrendCharts(std::span<const Report> reports);

  /// For each table of results, the runs that have it.
  const std::vector<std::vector<SweepRun>>& tables() const { return tables_; }

  /// The trend, and the latest runs against the size.
  static std::string of_table(std::span<const SweepRun> runs);

  /// The trend of one case in the series of this report.
  std::string of_case(const Report& report, const std::string& case_id) const;

 private:
  std::vector<std::vector<SweepRun>> tables_;
};

}  // namespace collbench
