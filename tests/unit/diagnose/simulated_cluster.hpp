#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/plan/schedule.hpp"

namespace collbench::simulation {

/// A model of a cluster, diagnosed by the real scheduler and analysis.
struct Cluster {
  std::size_t hosts = 8;
  std::size_t rails = 1;
  std::size_t rack_size = 0;  // 0: one tier
  double far_share = 0.5;
  double noise = 0.03;  // the standard deviation of each measurement
  std::set<std::size_t> slow_hosts;
  bool only_sending_is_slow = false;
  bool slower_tier_hides_slow_hosts = false;  // a path is as fast as its narrowest part
  std::function<void(std::size_t from, std::size_t to, PairMeasurement&)> fault;

  static std::string name(std::size_t host) { return "n" + std::to_string(host); }

  double share(std::size_t from, std::size_t to) const {
    const bool slow =
        slow_hosts.contains(from) || (!only_sending_is_slow && slow_hosts.contains(to));
    const double host = slow ? 0.8 : 1;
    const double tier = rack_size > 0 && from / rack_size != to / rack_size ? far_share : 1;
    return slower_tier_hides_slow_hosts ? std::min(host, tier) : host * tier;
  }
};

inline std::vector<Site> sites_in(const Cluster& cluster) {
  std::vector<Site> sites;
  sites.reserve(cluster.hosts);
  for (std::size_t host = 0; host < cluster.hosts; ++host) {
    sites.push_back({Cluster::name(host), {}});
  }
  return sites;
}

inline std::vector<PairMeasurement> probe(const Cluster& cluster, Depth depth,
                                          std::mt19937& random) {
  std::normal_distribution<double> standard;
  std::vector<PairMeasurement> measured;
  const auto measure = [&](const Round& round, std::size_t from, std::size_t to, std::size_t rail) {
    measured.push_back({.from = Cluster::name(from),
                        .to = Cluster::name(to),
                        .from_rank = static_cast<int>(from * cluster.rails + rail),
                        .to_rank = static_cast<int>(to * cluster.rails + rail),
                        .rail = static_cast<int>(rail),
                        .round = round.number,
                        .retest = round.retest,
                        .latency_us = 5,
                        .bandwidth_gbytes_s =
                            10 * cluster.share(from, to) * (1 + cluster.noise * standard(random))});
    if (cluster.fault) cluster.fault(from, to, measured.back());
  };
  Scheduler scheduler(sites_in(cluster), depth, 0.1);
  while (const auto round = scheduler.next(measured)) {
    for (const auto& [first, second, rails] : round->pairings) {
      for (std::size_t rail = 0; rail < cluster.rails; ++rail) {
        if (!rails.empty() && !rails.contains(static_cast<int>(rail))) continue;
        measure(*round, first, second, rail);
        measure(*round, second, first, rail);
      }
    }
  }
  return measured;
}

inline Report diagnose(const Cluster& cluster, Depth depth, std::mt19937& random) {
  Report report{.pairs = probe(cluster, depth, random)};
  add_verdict(report, sites_in(cluster), std::string(name_in(kDepths, depth)), 0.1);
  set_status(report);
  return report;
}

struct Score {
  int runs = 0;
  int slow_hosts = 0;
  int found = 0;
  int runs_accusing_a_healthy_host = 0;
  int runs_accusing_a_link = 0;
  int most_rounds = 0;
};

/// Each run has up to 5% of the hosts slow (up to one in a small cluster), in one of four ways.
inline void add_runs(Score& score, Cluster cluster, Depth depth, int runs, std::mt19937& random) {
  std::vector<std::size_t> hosts(cluster.hosts);
  std::iota(hosts.begin(), hosts.end(), 0);
  std::uniform_int_distribution<std::size_t> count(0, std::max<std::size_t>(hosts.size() / 20, 1));
  for (int run = 0; run < runs; ++run, ++score.runs) {
    cluster.only_sending_is_slow = run % 2 == 1;
    cluster.slower_tier_hides_slow_hosts = run % 4 >= 2;
    cluster.slow_hosts.clear();
    std::sample(hosts.begin(), hosts.end(),
                std::inserter(cluster.slow_hosts, cluster.slow_hosts.end()), count(random), random);
    const Report report = diagnose(cluster, depth, random);
    const Diagnosis diagnosis = report.diagnosis.value_or(Diagnosis());
    const auto found = std::ranges::count_if(cluster.slow_hosts, [&](std::size_t host) {
      return std::ranges::count(diagnosis.drain, Cluster::name(host)) == 1;
    });
    score.slow_hosts += static_cast<int>(cluster.slow_hosts.size());
    score.found += static_cast<int>(found);
    score.runs_accusing_a_healthy_host += found < std::ssize(diagnosis.drain) ? 1 : 0;
    score.runs_accusing_a_link += std::ranges::any_of(report.findings, [](const Finding& finding) {
      return finding.kind == FindingKind::slow_link && finding.severity == Severity::error;
    });
    score.most_rounds = std::max(score.most_rounds, diagnosis.rounds.value_or(0));
  }
}

}  // namespace collbench::simulation
