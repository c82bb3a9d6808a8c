// Diagnoses simulated fabrics with random faults, by the real planner and analysis.
//
//   diagnose_simulation [--runs N] [--only TEXT] [--show] [TOPOLOGY_FILE]
//
// A topology file adds that real fabric. --only chooses the rows whose name has the text, and
// --show prints each run that was not right.

#include <fmt/format.h>

#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/readers/topology/topology.hpp"
#include "tests/simulator/diagnosis.hpp"
#include "tests/simulator/random_faults.hpp"
#include "tests/simulator/score.hpp"

namespace collbench::simulation {
namespace {

enum class Knowledge : std::uint8_t { cables, slurm, nothing };

struct Cluster {
  std::string name;
  std::function<Fabric(std::uint64_t seed)> build;
  Depth depth = Depth::quick;
  int run_divisor = 1;  // large clusters get fewer runs
};

struct Options {
  int runs = 120;
  std::string only;
  bool show = false;
  std::string topology_file;
};

struct Tally {
  Score faulty;
  int healthy_runs = 0;
  int healthy_failures = 0;
  int most_rounds = 0;
};

std::vector<Cluster> clusters(const Options& options) {
  const auto of = [](Shape shape) {
    return [shape](std::uint64_t seed) { return Fabric(shape, seed); };
  };
  std::vector<Cluster> all{
      {"8x1, one switch", of({.hosts = 8, .layers = 1}), Depth::full},
      {"12x1, leaves of 3",
       of({.hosts = 12,
           .hosts_per_leaf = 3,
           .uplinks_per_leaf = 2,
           .spines = 2,
           .uplink_speed = 4,
           .partial_racks = 0}),
       Depth::full},
      {"32x4, 2:1", of({.hosts = 32, .rails = 4, .uplinks_per_leaf = 4, .spines = 4}), Depth::full,
       2},
      {"64x8, a leaf a rack", of({.hosts = 64,
                                  .rails = 8,
                                  .hosts_per_leaf = 4,
                                  .uplinks_per_leaf = 16,
                                  .rail_optimised = false,
                                  .uplink_speed = 2})},
      {"128x8", of({.hosts = 128, .rails = 8, .hosts_per_leaf = 16, .uplinks_per_leaf = 16})},
      {"512x8, 3 layers",
       of({.hosts = 512,
           .rails = 8,
           .hosts_per_leaf = 16,
           .uplinks_per_leaf = 16,
           .layers = 3,
           .racks_per_pod = 8}),
       Depth::quick, 4},
      {"4096x8",
       of({.hosts = 4096, .rails = 8, .hosts_per_leaf = 32, .uplinks_per_leaf = 32, .spines = 16}),
       Depth::quick, 20},
  };
  if (!options.topology_file.empty()) {
    const Topology real =
        parse_topology(read_file(options.topology_file, kGiB), options.topology_file);
    all.push_back({"from the file", [real](std::uint64_t) { return Fabric(real); }});
  }
  return all;
}

void show(int run, const Fabric& fabric, const std::vector<Fault>& faults, const Report& report) {
  fmt::print("  run {}, {} rounds, {} drained\n", run, report.diagnosis->rounds.value_or(0),
             report.diagnosis->drain.size());
  for (const Fault& fault : faults) fmt::print("    has {}\n", describe(fault, fabric));
  for (std::size_t i = 0; i < std::min<std::size_t>(report.findings.size(), 6); ++i) {
    const Finding& finding = report.findings[i];
    if (finding.severity == Severity::note) break;
    fmt::print("    {}: {:.230}\n", name_in(kSeverities, finding.severity), message_of(finding));
  }
}

/// One run in six has no fault. The three kinds of routing take turns.
Tally run_all(const Cluster& cluster, Knowledge knowledge, const Options& options) {
  Tally tally;
  for (int run = 0; run < std::max(options.runs / cluster.run_divisor, 1); ++run) {
    const auto seed = static_cast<std::uint64_t>(run);
    std::mt19937_64 random(seed);
    const Fabric fabric = cluster.build(seed);
    const auto routing = static_cast<Routing>((run + run / 6) % 3);
    std::vector<Fault> faults;
    if (run % 6 != 5) faults = draw_faults(fabric, routing, cluster.depth == Depth::full, random);
    Simulator simulator(fabric, {.routing = routing, .seed = seed});
    for (const Fault& fault : faults) simulator.add(fault);
    const Topology given = knowledge == Knowledge::cables  ? fabric.true_topology()
                           : knowledge == Knowledge::slurm ? fabric.slurm_topology()
                                                           : Topology();
    const Report report =
        diagnose(fabric, simulator, given, {.depth = cluster.depth, .seed = seed});
    const Score scored = score(fabric, faults, given, report.findings, report.diagnosis->drain);
    tally.faulty += scored;
    tally.healthy_runs += faults.empty() ? 1 : 0;
    tally.healthy_failures += faults.empty() && report.exit_code != 0 ? 1 : 0;
    tally.most_rounds = std::max(tally.most_rounds, report.diagnosis->rounds.value_or(0));
    const bool is_right = knowledge == Knowledge::nothing && !faults.empty()
                              ? scored.all.wrong_drains == 0
                              : scored.is_perfect();
    if (options.show && !is_right) show(run, fabric, faults, report);
  }
  return tally;
}

double percent(std::size_t part, std::size_t whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1));
}

bool all_are_met(const Options& options) {
  constexpr std::array kKnowledge{"cables", "slurm", "none"};
  Score with_topology, overall;
  bool rounds_are_met = true;
  fmt::print(
      "{:<22}{:<8}{:<6}  runs faults  named  warned  false errors  wrong drains  healthy failed  "
      "rounds  s a run\n",
      "hosts x rails", "given", "depth");
  for (const Cluster& cluster : clusters(options)) {
    for (const Knowledge knowledge : {Knowledge::cables, Knowledge::slurm, Knowledge::nothing}) {
      const char* given = kKnowledge[static_cast<std::size_t>(knowledge)];
      if ((cluster.name + " " + given).find(options.only) == std::string::npos) continue;
      const auto start = Clock::now();
      const Tally tally = run_all(cluster, knowledge, options);
      const Counts& counts = tally.faulty.all;
      fmt::print(
          "{:<22}{:<8}{:<6}{:>6}{:>7}{:>6.1f}%{:>8}{:>14}{:>14}{:>10} of {:<3}{:>7}{:>9.2f}\n",
          cluster.name, given, name_in(kDepths, cluster.depth), tally.faulty.runs, counts.faults,
          percent(counts.named, counts.faults), counts.only_warned, counts.false_errors,
          counts.wrong_drains, tally.healthy_failures, tally.healthy_runs, tally.most_rounds,
          Seconds(Clock::now() - start).count() / static_cast<double>(tally.faulty.runs));
      std::fflush(stdout);
      overall += tally.faulty;
      if (knowledge != Knowledge::nothing) with_topology += tally.faulty;
      rounds_are_met &= cluster.depth == Depth::full || tally.most_rounds <= 12;
    }
  }
  for (const auto& [kind, counts] : with_topology.by_kind) {
    fmt::print("{:<20}{:>5} of {:<5} named with a topology\n",
               kFaultKinds[static_cast<std::size_t>(kind)].name, counts.named, counts.faults);
  }
  const double named = percent(with_topology.all.named, with_topology.all.faults);
  const double drained = percent(overall.all.wrong_drains, overall.runs);
  fmt::print("With a topology, {:.2f}% of {} faults are named (target 98%).\n", named,
             with_topology.all.faults);
  fmt::print("{:.2f}% of {} runs drain a healthy host (target under 0.5%).\n", drained,
             overall.runs);
  return named >= 98 && drained < 0.5 && rounds_are_met;
}

}  // namespace
}  // namespace collbench::simulation

int main(int argc, char** argv) try {
  collbench::simulation::Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--show") {
      options.show = true;
    } else if (word == "--only" && i + 1 < argc) {
      options.only = argv[++i];
    } else if (word == "--runs" && i + 1 < argc) {
      options.runs = static_cast<int>(collbench::parse_whole_number(argv[++i], 1, 1'000'000));
    } else {
      options.topology_file = word;
    }
  }
  return collbench::simulation::all_are_met(options) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
