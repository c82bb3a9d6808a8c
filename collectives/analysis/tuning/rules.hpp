#pragma once

#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

/// Whether the algorithm gave wrong data in any case of the collective.
bool has_been_wrong(const Tuning& tuning, const std::string& collective,
                    const std::string& algorithm);

/// Withdraws the recommendations of algorithms that have been wrong, and makes the rules of the
/// rest. A rule covers the sizes between two that were measured only if those have the same winner
/// and are at most a factor of four apart. A library sees only the collective, the rank count and
/// the size, so all cases that share those must agree.
void draw_rules(Tuning& tuning);

/// After a job has ended early: names the algorithm that was running.
void blame_running_algorithm(Report& report);

}  // namespace collbench
