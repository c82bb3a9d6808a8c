// Runs simulated clusters through the real scheduler and analysis, and times the analysis.

#include <fmt/format.h>

#include "collectives/core/units.hpp"
#include "tests/unit/diagnose/simulated_cluster.hpp"

namespace collbench::simulation {
namespace {

/// All pairs of more hosts than this take gigabytes to hold.
constexpr std::size_t kLargestAtFullDepth = 1024;

bool accuracy_is_met(Depth depth, std::size_t hosts, std::size_t rack_size) {
  std::mt19937 random(static_cast<unsigned>(hosts + rack_size));
  const std::size_t work = depth == Depth::full ? hosts * hosts : 20 * hosts;
  const int runs = static_cast<int>(std::clamp<std::size_t>(1'000'000 / work, 4, 500));
  Score score;
  for (const double far_share : {0.5, 0.7}) {
    add_runs(score, {.hosts = hosts, .rack_size = rack_size, .far_share = far_share}, depth, runs,
             random);
  }
  const double found = 100.0 * score.found / score.slow_hosts;
  const bool met = found >= 99 && 100 * score.runs_accusing_a_healthy_host < score.runs &&
                   (depth == Depth::full || score.most_rounds <= 6);
  fmt::print("{:<6}{:>6}{:>6}{:>6}{:>8}{:>9.2f}%{:>12}{:>12}{:>8}{}\n", name_in(kDepths, depth),
             hosts, rack_size, score.runs, score.slow_hosts, found,
             score.runs_accusing_a_healthy_host, score.runs_accusing_a_link, score.most_rounds,
             met ? "" : "  MISSED");
  return met;
}

bool speed_is_met() {
  std::mt19937 random(1);
  const Cluster cluster{.hosts = 1024, .rack_size = 32, .slow_hosts = {5, 100, 700}};
  Report report{.pairs = probe(cluster, Depth::full, random)};
  const auto start = Clock::now();
  add_verdict(report, sites_in(cluster), "full", 0.1);
  const Seconds taken = Clock::now() - start;
  fmt::print("Analysis of 1,024 hosts at full depth ({} measurements): {:.2f} s (target 5 s)\n",
             report.pairs.size(), taken.count());
  return taken < Seconds(5);
}

bool all_are_met() {
  bool met = speed_is_met();
  fmt::print("depth  hosts  rack  runs    slow     found  false host  false link  rounds\n");
  for (const Depth depth : {Depth::quick, Depth::full}) {
    for (const std::size_t hosts : {3U, 4U, 5U, 8U, 19U, 64U, 256U, 1024U, 4096U}) {
      if (depth == Depth::full && hosts > kLargestAtFullDepth) continue;
      for (const std::size_t rack_size : {0U, 4U, 32U}) {
        if (2 * rack_size <= hosts) met = accuracy_is_met(depth, hosts, rack_size) && met;
      }
    }
  }
  return met;
}

}  // namespace
}  // namespace collbench::simulation

int main() { return collbench::simulation::all_are_met() ? 0 : 1; }
