#pragma once

#include <fmt/format.h>

#include <random>

#include "collectives/results/report.hpp"

namespace collbench::samples {

struct FabricShape {
  int hosts = 6;
  int rails = 1;
  int racks = 2;  // the hosts take turns, and each rack has a leaf for each rail

  std::string leaf_of(int host, int rail) const {
    return fmt::format("leaf{}", host % racks * rails + rail + 1);
  }
};

/// A full diagnosis. Pairs get 40 GB/s inside a leaf and 30 between leaves, but 10 to and from
/// leaf2. Each row has five samples whose median gives that speed.
inline Report diagnosed_fabric(const FabricShape& shape) {
  const auto name = [](int host) { return fmt::format("n{}", host + 1); };
  Report report{.run = {.command = "diagnose", .world_size = shape.hosts * shape.rails},
                .diagnosis = Diagnosis{.depth = "full"},
                .topology = Topology{.source = "topology.conf"}};
  Finding finding = make_finding(Reason::switch_slow);
  finding.subject = {SubjectType::network_switch, "leaf2"};
  for (int rank = 0; rank < shape.hosts * shape.rails; ++rank) {
    const int host = rank / shape.rails;
    const std::string leaf = shape.leaf_of(host, rank % shape.rails);
    report.ranks.push_back({.rank = rank, .host = name(host)});
    report.topology->attachments.push_back({name(host), rank, {}, {}, leaf});
    if (host < shape.racks) report.topology->switches.push_back({leaf, {"spine1", "spine2"}, 4});
    if (leaf == "leaf2") finding.affected_hosts.push_back(name(host));
  }
  report.findings.push_back(std::move(finding));

  std::mt19937 random(1);
  const auto up_to = [&](unsigned most_ns) {
    return static_cast<double>(random() % most_ns) / 1e3;
  };
  report.pairs.reserve(report.ranks.size() * static_cast<std::size_t>(shape.hosts));
  for (int round = 1; round < shape.hosts; ++round) {
    for (const RankInfo& rank : report.ranks) {
      const int rail = rank.rank % shape.rails;
      const int to = (rank.rank / shape.rails + round) % shape.hosts;
      const std::string first = shape.leaf_of(rank.rank / shape.rails, rail);
      const std::string second = shape.leaf_of(to, rail);
      const double speed = first == second ? 40 : first == "leaf2" || second == "leaf2" ? 10 : 30;
      const double time_us = 16 * 67108.864 / speed;
      report.pairs.push_back(
          {.from = rank.host,
           .to = name(to),
           .from_rank = rank.rank,
           .to_rank = to * shape.rails + rail,
           .rail = rail,
           .round = round,
           .bytes = 64 << 20,
           .latency_us = 5 + up_to(1000),
           .bandwidth_gbytes_s = speed,
           .at_s = round + up_to(1000) / 7,
           .samples_us = {time_us + up_to(99999), time_us - up_to(99999), time_us,
                          time_us + up_to(99999), time_us - up_to(99999)},
           .messages = 16,
           .cpu_wait_us = up_to(99999),
           .retransmissions = 0,
           .link_errors = 0});
    }
  }
  set_status(report);
  return report;
}

}  // namespace collbench::samples
