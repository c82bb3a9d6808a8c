#include "collectives/diagnose/blame/remarks.hpp"

#include <numeric>
#include <set>

#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"
#include "collectives/diagnose/blame/fault_findings.hpp"

namespace collbench {
namespace {

Evidence speeds_of(const Tier& tier) {
  return {{"measured_gbytes_s", tier.speed},
          {"expected_gbytes_s", tier.faster_speed},
          {"shortfall_share", 1 - tier.speed / tier.faster_speed}};
}

Finding slow_rail(const Fabric& fabric, const Tier& tier) {
  const bool is_fault = tier.speed < kSlowestRailByDesign * tier.faster_speed;
  Finding finding =
      make_finding(is_fault ? Reason::layer_slow : Reason::slower_tier, speeds_of(tier));
  finding.subject = {SubjectType::rail, std::to_string(tier.rail)};
  for (const FabricHost& host : fabric.hosts) finding.affected_hosts.push_back(host.name);
  return finding;
}

/// The same tier on several rails is one finding.
Finding slower_tier(const Fabric& fabric, std::span<const Tier> rails) {
  const Tier& tier =
      std::ranges::min(rails, {}, [](auto& one) { return one.speed / one.faster_speed; });
  Finding finding = make_finding(Reason::slower_tier, speeds_of(tier));
  finding.subject = {SubjectType::fabric};
  if (is_far_too_slow(fabric, tier.speed, tier.faster_speed)) finding.severity = Severity::error;
  if (fabric.inside_hosts) finding.severity = Severity::note;
  std::set<Index> groups;
  std::vector<Index> outside_largest;
  for (Index port = 0; port < fabric.ports.size(); ++port) {
    const PathEnd& at = fabric.ports[port];
    if (!fabric.inside_hosts && at.rail != tier.rail) continue;
    const bool is_in_group = at.groups.size() >= tier.distance;
    if (is_in_group) groups.insert(at.groups[tier.distance - 1]);
    if (!is_in_group || !fabric.is_inferred || at.groups[0] > 0) outside_largest.push_back(port);
  }
  finding.affected_hosts = fabric.hosts_of(outside_largest);
  std::vector<std::string> names, numbers;
  for (const Index group : groups) names.push_back(fabric.groups[group].name);
  for (const Tier& one : rails) numbers.push_back(std::to_string(one.rail));
  finding.evidence["groups"] = some_of(std::move(names));
  if (rails.size() < fabric.rails) finding.evidence["on_rails"] = numbers;
  return finding;
}

std::vector<Finding> tier_findings(const Samples& samples) {
  std::vector<Finding> findings;
  std::map<std::size_t, std::vector<Tier>> by_distance;
  for (const Tier& tier : samples.tiers) {
    if (tier.distance == 0) findings.push_back(slow_rail(samples.fabric, tier));
    if (tier.distance > 0) by_distance[tier.distance].push_back(tier);
  }
  for (const auto& [distance, rails] : by_distance) {
    findings.push_back(slower_tier(samples.fabric, rails));
  }
  return findings;
}

Finding cabled_elsewhere(const Fabric& fabric, const Miscabled& wrong) {
  std::vector<std::string> leaves;
  leaves.reserve(wrong.measured.size());
  for (const Index leaf : wrong.measured) leaves.push_back(fabric.groups[leaf].name);
  return make_finding(
      Reason::cabled_elsewhere,
      {{"listed_switch", fabric.groups[wrong.listed].name},
       {"measured_switch", leaves.size() > 3 ? "another switch" : join_words(leaves, "or")}},
      {}, fabric.hosts_of({wrong.port}));
}

Finding pairs_finding(Reason reason, const Fabric& fabric, std::span<const Sample* const> samples) {
  std::set<std::pair<Index, Index>> seen;
  std::vector<std::string> pairs;
  for (const Sample* sample : samples) {
    const auto [low, high] = link_of(*sample);
    if (!seen.emplace(fabric.site_of(low), fabric.site_of(high)).second) continue;
    pairs.push_back(site_name(fabric, low) + "/" + site_name(fabric, high));
  }
  return make_finding(reason, {{"pair_count", pairs.size()}, {"pairs", some_of(pairs)}});
}

/// It matters only for ports that were never seen at their full speed.
std::optional<Finding> short_of_cpu(const Assessment& assessment) {
  const Samples& samples = assessment.samples;
  const std::vector<Ways> proven = samples.proven_ways();
  std::vector<Index> ends, unproven;
  for (const Sample* sample : assessment.short_of_cpu) {
    for (const Index end : {sample->path.from, sample->path.to}) {
      (proven[end] == kBothWays ? ends : unproven).push_back(end);
    }
  }
  if (assessment.short_of_cpu.empty()) return std::nullopt;
  Finding finding =
      make_finding(Reason::short_of_cpu,
                   {{"samples", assessment.short_of_cpu.size()},
                    {"busy_hosts", samples.fabric.hosts_of(unproven.empty() ? ends : unproven)}});
  if (unproven.empty()) finding.severity = Severity::note;
  return finding;
}

}  // namespace

std::vector<Finding> remarks_on(const Assessment& assessment) {
  const Samples& samples = assessment.samples;
  const Fabric& fabric = samples.fabric;
  std::vector<Finding> findings = tier_findings(samples);
  for (const Miscabled& wrong : samples.miscabled) {
    findings.push_back(cabled_elsewhere(fabric, wrong));
  }
  if (samples.threshold > assessment.given_threshold) {
    findings.push_back(make_finding(
        Reason::figures_scatter,
        {{"widened_share", samples.threshold}, {"threshold_share", assessment.given_threshold}}));
  }
  if (auto finding = short_of_cpu(assessment)) findings.push_back(std::move(*finding));
  if (!assessment.timed_out.empty()) {
    findings.push_back(pairs_finding(Reason::deadline_missed_once, fabric, assessment.timed_out));
  }
  if (!assessment.slow.empty()) {
    findings.push_back(pairs_finding(Reason::slow_at_times, fabric, assessment.slow));
  }
  return findings;
}

std::optional<Bisection> bisection_of(const Assessment& assessment,
                                      std::span<const PairMeasurement> rows) {
  std::vector<double> speeds, usuals, quiet_us, loaded_us;
  for (const Sample& sample : assessment.samples.all) {
    if (sample.row->load != ProbeLoad::bisection || sample.speed == 0) continue;
    speeds.push_back(sample.speed);
    usuals.push_back(sample.usual);
  }
  if (speeds.empty()) return std::nullopt;
  Bisection bisection{
      std::reduce(speeds.begin(), speeds.end()) / static_cast<double>(speeds.size()),
      upper_median(std::move(usuals))};
  for (const PairMeasurement& row : rows) {
    if (!row.loaded_latency_us || !row.latency_us) continue;
    quiet_us.push_back(*row.latency_us);
    loaded_us.push_back(*row.loaded_latency_us);
  }
  if (!quiet_us.empty()) {
    bisection.quiet_latency_us = median_of(std::move(quiet_us));
    bisection.loaded_latency_us = median_of(std::move(loaded_us));
  }
  return bisection;
}

}  // namespace collbench
