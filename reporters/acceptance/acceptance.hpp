#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

/// The reports of one cluster as one document. It points into them. All text is raw.
struct Acceptance {
  struct Curve {
    const Report* report = nullptr;
    std::vector<const Result*> results;
    std::string title;
    std::string note;
  };

  int exit_code = 0;  // 0 unless a criterion is not met
  std::string verdict;
  Tone tone = Tone::good;
  std::vector<std::string> summary;
  Table criteria;
  Report faults;  // only its findings: the errors and warnings of all the reports
  std::vector<const Report*> fabrics;
  std::vector<Table> inventory;
  std::vector<Curve> curves;
  std::vector<const Report*> burn_ins;
  std::vector<std::string> not_tested;
  Table sources;
};

Acceptance assess(std::span<const Report> reports);

// Its parts, each in the file of its name.

/// Rows that are not met have the tone `bad`.
Table criteria_table(std::span<const Report> reports);
std::vector<Table> inventory_tables(std::span<const Report> reports);
std::vector<std::string> list_not_tested(std::span<const Report> reports);

}  // namespace collbench
