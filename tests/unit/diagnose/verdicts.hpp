#pragma once

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "simulated_cluster.hpp"

namespace collbench::simulation {

/// "slow_link n1 n3" for each finding of this severity.
inline std::vector<std::string> named(const Report& report, Severity severity = Severity::error) {
  std::vector<std::string> names;
  for (const Finding& finding : report.findings) {
    if (finding.severity != severity) continue;
    std::string& name = names.emplace_back(name_in(kFindingKinds, finding.kind));
    for (const std::string& host : finding.hosts) name += " " + host;
    for (const int rank : finding.ranks) name += " #" + std::to_string(rank);
  }
  return names;
}

inline std::vector<std::string> drain(const Report& report) {
  return report.diagnosis.value_or(Diagnosis()).drain;
}

inline Report verdict_on(Cluster cluster, decltype(Cluster::fault) fault,
                         Depth depth = Depth::full) {
  std::mt19937 random(1);
  cluster.fault = std::move(fault);
  return diagnose(cluster, depth, random);
}

}  // namespace collbench::simulation
