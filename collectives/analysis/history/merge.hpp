#pragma once

#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// Adds another launch's results and findings. The worse status stays. Of a case that both have,
/// the result that went worse stays, or else the first.
void absorb(Report& report, Report other);

/// Joins the tests that follow one another in one log, on the same hosts, into one report. A test
/// that repeats a case is another launch, and starts another report.
std::vector<Report> join_tests_of_a_log(std::vector<Report> reports);

}  // namespace collbench
