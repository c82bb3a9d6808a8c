// How well steps and drift are found in simulated histories of 60 nights.
//
//   history_simulation [TRIALS]

#include <cstdio>
#include <string>

#include "tests/unit/analysis/simulated_history.hpp"

namespace {

using namespace collbench;
using namespace collbench::simulated;

/// All cases slow down evenly, by 20% in all.
double drift_rate(Cluster cluster, int trials) {
  int found = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto trends = trends_in(cluster.nights(kNights, [](std::size_t night, std::size_t) {
      return 1 + 0.2 * static_cast<double>(night) / kNights;
    }));
    found += trends.size() == 1 && reason_of(trends[0].finding) == Reason::drift_slower;
  }
  return static_cast<double>(found) / trials;
}

}  // namespace

int main(int argc, char** argv) {
  const int trials = argc > 1 ? std::stoi(argv[1]) : 1000;
  fmt::print("{:18} {:>19} {:>37} {:>9}\n", "", "false alarms", "10% step dated", "drift");
  fmt::print("{:18} {:>9} {:>9} {:>9} {:>9} {:>8} {:>8} {:>9}\n", "noise", "1 case", "24 cases",
             "24 of 24", "6 of 24", "1 of 24", "1 of 1", "24 of 24");
  for (const auto& noise : kNoises) {
    const Cluster lone(noise.value, 1);
    const Cluster many(noise.value, 24);
    fmt::print("{:18} {:8.1f}% {:8.1f}% {:8.1f}% {:8.1f}% {:7.1f}% {:7.1f}% {:8.1f}%\n", noise.name,
               100 * false_alarm_rate(lone, trials), 100 * false_alarm_rate(many, trials),
               100 * dating_rate(many, 24, trials), 100 * dating_rate(many, 6, trials),
               100 * dating_rate(many, 1, trials), 100 * dating_rate(lone, 1, trials),
               100 * drift_rate(many, trials));
    std::fflush(stdout);
  }
}
