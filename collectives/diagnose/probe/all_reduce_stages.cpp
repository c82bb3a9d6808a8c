#include "collectives/diagnose/probe/all_reduce_stages.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/diagnose/blame/inside.hpp"
#include "collectives/inventory/traffic.hpp"
#include "collectives/results/finding_wording.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

using RankGroups = std::vector<std::vector<int>>;
using HostNames = std::map<int, std::string>;  // by rank

Case all_reduce_of(std::uint64_t bytes) {
  return {.collective = &row_named(all_collectives(), "collective", "all_reduce"),
          .op = ReduceOp::sum,
          .type = DataType::float32,
          .bytes = bytes};
}

std::optional<Measurement> reduce(CaseRunner& runner, const Layout& layout, std::uint64_t bytes,
                                  std::uint64_t seed) {
  return runner.measure(all_reduce_of(bytes), layout, {.budget = Seconds(0.25), .seed = seed});
}

RankGroups hosts_with_several_ranks(std::span<const RankInfo> roster) {
  std::map<std::string_view, std::vector<int>> by_host;
  for (const RankInfo& rank : roster) by_host[rank.host].push_back(rank.rank);
  RankGroups groups;
  for (auto& [host, ranks] : by_host) {
    if (ranks.size() > 1 && by_host.size() > 1) groups.push_back(std::move(ranks));
  }
  std::ranges::sort(groups);
  return groups;
}

/// The share of its time that each rank waited for a processor, on rank 0.
using WaitShares = std::vector<std::optional<double>>;

/// Moves into the outcome what the measurement says of each host.
void add_insides(StageOutcome& outcome, Measurement measured, const RankGroups& groups,
                 const HostNames& hosts, const WaitShares& waits, bool retest) {
  for (const GroupResult& group : measured.result.groups) {
    const std::vector<int>& ranks = groups[static_cast<std::size_t>(group.index)];
    PairMeasurement inside{.from = hosts.at(ranks[0]),
                           .to = hosts.at(ranks[0]),
                           .directed = false,
                           .round = 0,
                           .retest = retest,
                           .test = "all_reduce among " + counted(ranks.size(), "rank"),
                           .bytes = measured.result.key.bytes,
                           .bandwidth_gbytes_s = group.busbw_gbytes_s,
                           .samples_us = {group.median_us.value_or(0)}};
    for (const int rank : ranks) {
      const double wait_us =
          waits[static_cast<std::size_t>(rank)].value_or(0) * inside.samples_us[0];
      inside.cpu_wait_us = std::max(inside.cpu_wait_us.value_or(0), wait_us);
    }
    std::erase_if(measured.findings, [&](const Finding& wrong) {
      const int receiver = wrong.mismatch ? wrong.mismatch->rank : -1;
      if (std::ranges::count(ranks, wrong.ranks.empty() ? receiver : wrong.ranks[0]) == 0) {
        return false;
      }
      inside.status = PairStatus::wrong;
      inside.detail = message_of(wrong);
      return true;
    });
    outcome.insides.push_back(std::move(inside));
  }
  append(outcome.findings, std::move(measured.findings));
  if (!retest) outcome.results.push_back(std::move(measured.result));
}

RankGroups awaiting_retests(const StageOutcome& outcome, RankGroups groups, const HostNames& hosts,
                            double threshold) {
  const std::vector<Finding> findings = compare_insides(outcome.insides, threshold);
  std::erase_if(groups, [&](const std::vector<int>& ranks) {
    return std::ranges::none_of(findings, [&](const Finding& finding) {
      return finding.severity == Severity::warning &&
             finding.hosts == std::vector{hosts.at(ranks[0])};
    });
  });
  return groups;
}

}  // namespace

void reserve_all_reduce(Session& session, CaseRunner& runner, std::uint64_t bytes) {
  runner.reserve(single_case(all_reduce_of(bytes), {"any", {{session.rank()}}}), Method().check);
}

StageOutcome reduce_inside_hosts(Session& session, CaseRunner& runner,
                                 std::span<const RankInfo> roster, std::uint64_t bytes,
                                 double threshold, std::uint64_t seed) {
  constexpr std::uint64_t kMostAttempts = 5;
  RankGroups due = session.broadcast(hosts_with_several_ranks(roster));
  if (due.empty()) return {};
  HostNames hosts;
  for (const RankInfo& rank : roster) hosts[rank.rank] = rank.host;
  const Layout all = runner.connect({"node", due});
  StageOutcome outcome{all};
  for (std::uint64_t attempt = 0; attempt < kMostAttempts && !due.empty(); ++attempt) {
    const TransferCounters before = read_transfer_counters({});
    const auto start = Clock::now();
    auto measured = reduce(runner, {all.name, due}, bytes, seed + attempt);
    const std::chrono::nanoseconds waited(
        (read_transfer_counters({}) - before).cpu_wait_ns.value_or(0));
    const WaitShares waits = session.gather(waited / Seconds(Clock::now() - start));
    if (measured) {
      add_insides(outcome, std::move(*measured), due, hosts, waits, attempt > 0);
      due = awaiting_retests(outcome, all.groups, hosts, threshold);
    }
    due = session.broadcast(due);
  }
  return outcome;
}

StageOutcome reduce_across(Session& session, CaseRunner& runner, const Layout& layout,
                           std::uint64_t bytes, std::uint64_t seed) {
  const Layout agreed{session.broadcast(layout.name), session.broadcast(layout.groups)};
  if (largest_group(agreed) < 2) return {};
  const Layout connected = runner.connect(agreed);
  auto measured = reduce(runner, connected, session.broadcast(bytes), seed);
  if (!measured) return {};
  return {connected, {std::move(measured->result)}, {}, std::move(measured->findings)};
}

}  // namespace collbench
