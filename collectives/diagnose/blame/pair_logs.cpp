#include "collectives/diagnose/blame/pair_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {
namespace {

using Hosts = std::set<std::string, decltype(&host_order)>;

std::string file_of(const Report& log) {
  return std::filesystem::path(log.run.source.value_or("a log")).filename();
}

bool has_word(std::string_view text, std::string_view word) {
  const auto is_letter = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (std::size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

/// A test that dies early lists no hosts, but such files are usually named after theirs.
Hosts hosts_of_log(const Report& log, const Hosts& known) {
  Hosts hosts(host_order);
  for (const RankInfo& rank : log.ranks) hosts.insert(rank.host);
  if (!hosts.empty()) return hosts;
  const std::string file = file_of(log);
  for (const std::string& host : known) {
    if (has_word(file, host)) hosts.insert(host);
  }
  if (hosts.size() != 2) hosts.clear();
  return hosts;
}

const Finding* death_in(const Report& log) {
  const auto death = std::ranges::find_if(log.findings, [](const Finding& finding) {
    return finding.kind == FindingKind::failed_test || finding.kind == FindingKind::hang ||
           finding.kind == FindingKind::lost_rank || finding.kind == FindingKind::launcher_mismatch;
  });
  return death == log.findings.end() ? nullptr : &*death;
}

/// The results of one sweep in one log, by size.
struct Sweep {
  PairMeasurement pair;
  std::map<std::uint64_t, const Result*> results;
};

/// Where a log has both placements, the in-place one adds nothing and is often unchecked.
std::map<std::string, Sweep> sweeps_in(const Report& log, const PairMeasurement& pair) {
  const bool has_out_of_place = std::ranges::any_of(
      log.results, [](const Result& result) { return result.key.in_place != true; });
  std::map<std::string, Sweep> sweeps;
  for (const Result& result : log.results) {
    if (!result.key.bytes || !result.busbw_gbytes_s || result.key.layout != "world" ||
        (has_out_of_place && result.key.in_place == true)) {
      continue;
    }
    const std::size_t ranks = std::max(
        log.ranks.size(), static_cast<std::size_t>(std::max(log.run.world_size.value_or(0), 0)));
    const std::string test = fmt::format("{} {} on {}", log.run.backend.value_or(log.run.tool),
                                         sweep_id(result.key), counted(ranks, "rank"));
    sweeps.try_emplace(test, Sweep{pair, {}}).first->second.results[*result.key.bytes] = &result;
  }
  return sweeps;
}

/// Bus bandwidth over algorithm bandwidth, from the row that has the most digits of both.
double bus_factor_in(std::span<const Sweep> sweeps) {
  double most_gbytes_s = 0;
  double factor = 1;
  for (const Sweep& sweep : sweeps) {
    for (const auto& [bytes, result] : sweep.results) {
      const double algbw = result->algbw_gbytes_s.value_or(0);
      const double busbw = result->busbw_gbytes_s.value_or(0);
      if (algbw <= most_gbytes_s || busbw <= 0) continue;
      most_gbytes_s = algbw;
      factor = busbw / algbw;
    }
  }
  return factor;
}

/// A table has two decimals, so the slowest links show 0.00 and only their times tell.
double bandwidth_of(const Result& result, std::uint64_t bytes, double bus_factor) {
  constexpr double kLeastPreciseGbytesS = 0.5;
  const double printed = result.busbw_gbytes_s.value_or(0);
  const double time_us = result.time_us.typical().value_or(0);
  if (printed >= kLeastPreciseGbytesS || time_us <= 0) return printed;
  return bus_factor * static_cast<double>(bytes) / time_us / 1e3;
}

/// Each sweep is taken at the largest size that most have, or else at its own largest.
void add_measurements(const std::string& test, std::span<const Sweep> sweeps,
                      std::vector<PairMeasurement>& pairs) {
  std::map<std::uint64_t, std::size_t> counts;
  for (const Sweep& sweep : sweeps) {
    for (const auto& [bytes, result] : sweep.results) ++counts[bytes];
  }
  std::uint64_t common_bytes = 0;
  for (const auto& [bytes, count] : counts) {
    if (2 * count > sweeps.size()) common_bytes = bytes;
  }
  const double bus_factor = bus_factor_in(sweeps);
  for (const Sweep& sweep : sweeps) {
    const auto common = sweep.results.find(common_bytes);
    const auto& [bytes, result] = common != sweep.results.end() ? *common : *sweep.results.rbegin();
    PairMeasurement& pair = pairs.emplace_back(sweep.pair);
    pair.test = fmt::format("{} at {}", test, format_bytes(bytes));
    pair.bytes = bytes;
    pair.bandwidth_gbytes_s = bandwidth_of(*result, bytes, bus_factor);
    if (result->status == ResultStatus::unchecked && !pair.detail) {
      pair.status = PairStatus::unchecked;
    }
  }
}

std::vector<std::string> tests_run_once(std::span<const PairMeasurement> pairs) {
  std::map<std::string, std::set<std::string>> ends;
  for (const PairMeasurement& pair : pairs) {
    if (pair.bandwidth_gbytes_s) ends[pair.test].insert(pair.from + "/" + pair.to);
  }
  std::vector<std::string> tests;
  for (const auto& [test, names] : ends) {
    if (names.size() == 1) tests.push_back(fmt::format("{} ({})", *names.begin(), test));
  }
  return tests;
}

/// What the log says of its pair of hosts, apart from figures.
PairMeasurement outcome_of(const Report& log, const Hosts& hosts) {
  PairMeasurement pair{
      .from = *hosts.begin(), .to = *hosts.rbegin(), .directed = false, .test = "a failed test"};
  const auto wrong = std::ranges::find(log.findings, FindingKind::wrong_data, &Finding::kind);
  if (const Finding* failure = wrong != log.findings.end() ? &*wrong : death_in(log)) {
    pair.status = failure->kind == FindingKind::wrong_data ? PairStatus::wrong : PairStatus::failed;
    pair.detail = fmt::format("{}: {}", file_of(log), message_of(*failure));
  }
  return pair;
}

/// A log that gives no pair still shows that something corrupts data.
void keep_wrong_data(const Report& log, std::vector<Finding>& findings) {
  const auto wrong = std::ranges::find(log.findings, FindingKind::wrong_data, &Finding::kind);
  if (wrong == log.findings.end()) return;
  Finding& kept = findings.emplace_back(*wrong);
  kept.evidence["origin"] = file_of(log);
  kept.ranks.clear();  // they are numbered in that log alone
}

/// A failure with a partner whose own tests all died does not count against a host.
std::vector<Finding> hosts_whose_tests_die(std::span<const PairMeasurement> pairs) {
  std::map<std::string, std::map<std::string, bool>> finished_with;
  std::set<std::string> working_hosts;
  for (const PairMeasurement& pair : pairs) {
    if (pair.from == pair.to) continue;
    const bool finished = pair.status != PairStatus::failed;
    finished_with[pair.from][pair.to] |= finished;
    finished_with[pair.to][pair.from] |= finished;
    if (finished) working_hosts.insert({pair.from, pair.to});
  }
  std::vector<Finding> findings;
  for (const auto& [host, partners] : finished_with) {
    const auto deaths = std::ranges::count_if(partners, [&](const auto& partner) {
      return !partner.second && working_hosts.contains(partner.first);
    });
    if (deaths < 2 || 2 * deaths <= std::ssize(partners)) continue;
    findings.push_back(make_finding(Reason::host_tests_died,
                                    {{"failed_count", deaths}, {"peer_count", partners.size()}}, {},
                                    {host}));
  }
  return findings;
}

}  // namespace

LoggedPairs pairs_in_logs(std::span<const Report> logs) {
  Hosts known(host_order);
  for (const Report& log : logs) {
    for (const RankInfo& rank : log.ranks) known.insert(rank.host);
  }
  LoggedPairs logged;
  std::map<std::string, std::vector<Sweep>> tests;
  std::set<std::string> unusable;
  for (const Report& log : logs) {
    const Hosts hosts = hosts_of_log(log, known);
    if (hosts.empty() || hosts.size() > 2) {
      keep_wrong_data(log, logged.findings);
      unusable.insert(file_of(log));
      continue;
    }
    const PairMeasurement pair = outcome_of(log, hosts);
    auto sweeps = sweeps_in(log, pair);
    if (pair.status == PairStatus::failed) {
      sweeps.clear();
      logged.findings.push_back(make_finding(Reason::pair_test_died, {{"detail", pair.detail}}, {},
                                             {pair.from, pair.to}));
    }
    if (sweeps.empty() && pair.detail) logged.pairs.push_back(pair);
    if (sweeps.empty() && !pair.detail) unusable.insert(file_of(log));

    for (auto& [test, sweep] : sweeps) tests[test].push_back(std::move(sweep));
  }
  for (const auto& [test, sweeps] : tests) add_measurements(test, sweeps, logged.pairs);
  const std::vector<Finding> dying = hosts_whose_tests_die(logged.pairs);
  logged.findings.insert(logged.findings.begin(), dying.begin(), dying.end());

  if (!unusable.empty()) {
    logged.findings.push_back(make_finding(
        Reason::logs_lack_pairs, {{"files", some_of({unusable.begin(), unusable.end()})}}));
  }
  if (const auto alone = tests_run_once(logged.pairs); !alone.empty()) {
    logged.findings.push_back(
        make_finding(Reason::tests_not_compared, {{"pairs", some_of(alone)}}));
  }
  return logged;
}

}  // namespace collbench
