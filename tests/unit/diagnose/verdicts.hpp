#pragma once

#include <string>
#include <vector>

#include "tests/simulator/diagnosis.hpp"

namespace collbench::simulation {

inline constexpr Shape kOneSwitch{.hosts = 8, .layers = 1, .shuffled = false};
/// Hosts 0-3, 4-7 and 8-11, with uplinks that never limit them.
inline constexpr Shape kThreeLeaves{.hosts = 12,
                                    .hosts_per_leaf = 4,
                                    .uplinks_per_leaf = 2,
                                    .spines = 2,
                                    .uplink_speed = 4,
                                    .partial_racks = 0,
                                    .shuffled = false};

constexpr Shape with_rails(Shape shape, std::size_t rails) {
  shape.rails = rails;
  return shape;
}

struct Scenario {
  Shape shape = kOneSwitch;
  std::vector<Fault> faults;
  bool has_topology = false;
  Depth depth = Depth::full;
  Tampering tamper;
  Routing routing = Routing::per_connection;
  double threshold = 0.1;
};

/// With a little noise, and no host that stalls.
inline Report verdict_on(const Scenario& scenario) {
  constexpr std::uint64_t kSeed = 1;
  const Fabric fabric(scenario.shape, kSeed);
  Simulator simulator(fabric,
                      {scenario.routing, {.adapter_spread = 0.002, .stalls = 0}, 10, kSeed});
  for (const Fault& fault : scenario.faults) simulator.add(fault);
  return diagnose(fabric, simulator, scenario.has_topology ? fabric.true_topology() : Topology(),
                  {.depth = scenario.depth, .threshold = scenario.threshold, .seed = kSeed},
                  scenario.tamper);
}

inline std::size_t leaf_of_rank(const Shape& shape, std::size_t rank) {
  return Fabric(shape, 1).leaf_of(rank);
}

/// "slow_link node0001 node0003" or "dead_switch switch leaf1-0", for each finding of this
/// severity.
inline std::vector<std::string> named(const Report& report, Severity severity = Severity::error) {
  std::vector<std::string> names;
  for (const Finding& finding : report.findings) {
    if (finding.severity != severity) continue;
    std::string& name = names.emplace_back(name_in(kFindingKinds, finding.kind));
    for (const std::string& host : finding.hosts) name += " " + host;
    for (const int rank : finding.ranks) name += " #" + std::to_string(rank);
    if (!finding.hosts.empty() || !finding.subject) continue;
    name += " " + std::string(name_in(kSubjectTypes, finding.subject->type));
    if (!finding.subject->name.empty()) name += " " + finding.subject->name;
  }
  return names;
}

inline std::vector<std::string> drain(const Report& report) {
  return report.diagnosis.value_or(Diagnosis()).drain;
}

/// Multiplies the row's speed by `factor`.
inline void scale(PairMeasurement& row, double factor) {
  if (row.bandwidth_gbytes_s) *row.bandwidth_gbytes_s *= factor;
  for (double& time_us : row.samples_us) time_us /= factor;
}

}  // namespace collbench::simulation
