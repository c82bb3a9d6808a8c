#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collectives/measure/measurement.hpp"

namespace collbench {

/// Folds the passes of a long run into one row per case, in memory that does not grow with time.
class Soak {
 public:
  /// Updates `report.results[row]`, which is added if it is the next row, and the findings.
  void add(Report& report, std::size_t row, Measurement measurement);

 private:
  struct Fault {
    std::size_t finding = 0;  // its first, in the report
    std::uint64_t times = 0;
  };

  struct History {
    std::vector<double> kept_us;  // every `stride`-th sample
    std::uint64_t stride = 1;
    std::uint64_t seen = 0;
    std::uint64_t passes = 0;
    double first_us = 0;                       // the median of the first pass
    std::map<std::vector<int>, Fault> faults;  // by the ranks that are blamed

    void keep(const std::vector<double>& samples_us);
  };

  struct SlowPeriod {
    std::string began_at;
    std::string first_case;
    std::uint64_t cases = 0;
    double worst = 0;
    std::optional<std::size_t> finding;
  };

  static void record_fault(Report& report, History& history, Finding finding);
  void find_slow_periods(Report& report, const History& history, const Result& latest);

  std::vector<History> histories_;
  SlowPeriod period_;
  std::size_t periods_ = 0;
};

}  // namespace collbench
