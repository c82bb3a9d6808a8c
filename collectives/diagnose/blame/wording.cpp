#include "collectives/diagnose/blame/wording.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

struct Words {
  FindingKind site_kind;
  FindingKind link_kind;
  std::string_view state;
  std::string_view site_advice;
  std::string_view link_advice;
};

/// By Symptom.
constexpr std::array<Words, 4> kWords{{
    {FindingKind::corrupt_host, FindingKind::corrupt_link, "corrupts data",
     "Drain the host and distrust recent jobs on it. Test its memory, GPUs and adapters.",
     "Distrust recent jobs that used this path. Check the switches, cables and checksum offload "
     "on it."},
    {FindingKind::dead_link, FindingKind::dead_link, "is dead",
     "Drain the host. Check its cable, port state, address and firewall.",
     "Check the routes, firewall rules, MTU and switch ports between the two. If it is merely "
     "slow to connect, raise --probe-timeout."},
    {FindingKind::slow_host, FindingKind::slow_link, "is slow",
     "Drain the host. Check its port's rate, its cable, the PCIe link's width and speed, and "
     "what else runs on it.",
     "Check the cables, switch ports and routes between the two."},
    {FindingKind::slow_host, FindingKind::slow_link, "has high latency",
     "Check the host's power saving and CPU binding, and what else runs on it.",
     "Check the route between the two, and the load on it."},
}};

const Words& words_for(const Fault& fault) {
  return kWords[static_cast<std::size_t>(fault.symptom)];
}

template <class Figure>
double usual(std::span<const Channel* const> channels, Figure figure) {
  std::vector<double> values;
  for (const Channel* channel : channels) values.push_back(std::invoke(figure, channel));
  return upper_median(std::move(values));
}

int total(std::span<const Channel* const> channels, int Channel::*count) {
  int sum = 0;
  for (const Channel* channel : channels) sum += channel->*count;
  return sum;
}

std::string measured_figures(const Fault& fault) {
  const std::span channels = fault.channels;
  if (fault.symptom == Symptom::laggard) {
    return fmt::format("{:.1f} us, against {:.1f} us for comparable pairs",
                       usual(channels, &Channel::latency_us),
                       usual(channels, &Channel::expected_latency_us));
  }
  if (fault.symptom == Symptom::slow) {
    const double gbytes_s = usual(channels, &Channel::gbytes_s);
    const double expected = usual(channels, &Channel::expected_gbytes_s);
    return fmt::format("{:.3g} GB/s, {:.0f}% under the {:.3g} GB/s of comparable pairs", gbytes_s,
                       100 * (1 - gbytes_s / expected), expected);
  }
  const bool dead = fault.symptom == Symptom::dead;
  const auto& detail = channels.front()->evidence->detail;
  return fmt::format("{} of {} {}{}", total(channels, dead ? &Channel::dead : &Channel::wrong),
                     total(channels, &Channel::attempts),
                     dead ? "transfers never arrived" : "transfers arrived wrong",
                     detail ? " (" + *detail + ")" : "");
}

bool awaits_retests(const Fault& fault) {
  return fault.standing == Standing::unconfirmed &&
         could_be_retested(*fault.channels.front()->evidence);
}

std::string figures(const Fault& fault) {
  return measured_figures(fault) + (fault.standing == Standing::recovered
                                        ? ", but it passed its retests"
                                    : awaits_retests(fault) ? ", which retests have not confirmed"
                                                            : "");
}

Evidence evidence_of(const Fault& fault) {
  const std::span channels = fault.channels;
  Evidence evidence{{"samples", total(channels, &Channel::attempts)}};
  if (fault.symptom == Symptom::slow) {
    evidence["measured_gbytes_s"] = usual(channels, &Channel::gbytes_s);
    evidence["expected_gbytes_s"] = usual(channels, &Channel::expected_gbytes_s);
  } else if (fault.symptom == Symptom::laggard) {
    evidence["latency_us"] = usual(channels, &Channel::latency_us);
    evidence["expected_latency_us"] = usual(channels, &Channel::expected_latency_us);
  } else {
    evidence["failed_samples"] =
        total(channels, fault.symptom == Symptom::dead ? &Channel::dead : &Channel::wrong);
  }
  return evidence;
}

std::string_view role_of(const Fault& fault) {
  if (!fault.channels.front()->evidence->directed) return "";
  if (fault.sending && fault.receiving) return " both ways";
  return fault.sending ? " when sending" : " when receiving";
}

void describe_site(Finding& finding, const Fault& fault, SiteIndex index, const Site& site) {
  std::set<SiteIndex> partners;
  for (const Channel* channel : fault.channels) partners.insert(channel->partner_of(index));
  const std::optional<int> rank = fault.rank ? fault.rank : site.rank;
  finding.kind = words_for(fault).site_kind;
  finding.hosts = {site.host};
  finding.advice = words_for(fault).site_advice;
  if (rank) finding.ranks = {*rank};
  if (rank && finding.kind == FindingKind::slow_host) {
    finding.kind = FindingKind::slow_rank;
    finding.advice =
        "Drain the host. Check this rank's GPU and adapter: PCIe width and speed, "
        "port rate, cable and CPU binding.";
  }
  finding.message = fmt::format(
      "{}{} {}{} with {} of {}: {}", rank ? fmt::format("rank {} on ", *rank) : "", site.host,
      fault.symptom == Symptom::dead ? "has no path" : words_for(fault).state, role_of(fault),
      partners.size(), counted(std::max(partners.size(), fault.partners_tested), "partner"),
      figures(fault));
}

/// Nothing for a host's only rail.
std::string rails_of(std::span<const Channel* const> channels) {
  std::set<int> rails;
  for (const Channel* channel : channels) rails.insert(channel->evidence->rail.value_or(0));
  if (rails == std::set{0}) return {};
  std::vector<std::string> numbers;
  numbers.reserve(rails.size());
  for (const int rail : rails) numbers.push_back(std::to_string(rail));
  return fmt::format(" on rail{} {}", rails.size() > 1 ? "s" : "", join_words(numbers));
}

std::string link_name(const Channel& channel, bool one_way, std::span<const Site> sites) {
  return fmt::format(fmt::runtime(one_way ? "from {} to {}" : "between {} and {}"),
                     name_of(sites[channel.from]), name_of(sites[channel.to]));
}

void describe_link(Finding& finding, const Fault& fault, std::span<const Site> sites) {
  const Channel& first = *fault.channels.front();
  const bool one_way = first.evidence->directed && first.from == fault.channels.back()->from;
  finding.kind = words_for(fault).link_kind;
  finding.hosts = {sites[first.from].host, sites[first.to].host};
  finding.advice = words_for(fault).link_advice;
  for (const SiteIndex end : {first.from, first.to}) {
    if (const auto rank = sites[end].rank) finding.ranks.push_back(*rank);
  }
  finding.message = fmt::format("the link {} {}{}: {}", link_name(first, one_way, sites),
                                words_for(fault).state, rails_of(fault.channels), figures(fault));
}

Finding remark(FindingKind kind, Severity severity, std::string message, std::string advice) {
  return {.kind = kind,
          .severity = severity,
          .message = std::move(message),
          .advice = std::move(advice)};
}

std::vector<std::string> hosts_at(std::span<const SiteIndex> indices, std::span<const Site> sites) {
  std::vector<std::string> hosts;
  for (const SiteIndex index : indices) hosts.push_back(sites[index].host);
  if (sites[0].rank) hosts.resize(1);
  return hosts;
}

std::string list_of(std::span<const SiteIndex> indices, std::span<const Site> sites) {
  if (!sites[0].rank) return host_list(hosts_at(indices, sites));
  std::vector<int> ranks;
  for (const SiteIndex index : indices) ranks.push_back(sites[index].rank.value_or(0));
  return describe_ranks(ranks);
}

std::vector<Finding> describe_tiers(const Tiers& tiers, double near_gbytes_s,
                                    std::span<const Site> sites, double threshold) {
  std::vector<std::string> racks;
  std::vector<double> uplinks;
  for (const Rack& rack : tiers.racks) {
    racks.push_back(list_of(rack.sites, sites));
    if (rack.best_far_gbytes_s > 0) uplinks.push_back(rack.best_far_gbytes_s);
  }
  std::vector findings{
      remark(FindingKind::tiers, Severity::note,
             fmt::format("the fabric has tiers: {:.3g} GB/s inside a group and {:.3g} GB/s between "
                         "groups. The groups are {}",
                         near_gbytes_s, tiers.far_gbytes_s, some_of(racks)),
             "Pairs were compared within their tier. If the fabric should be flat, check the links "
             "between these groups.")};
  const double usual_gbytes_s = upper_median(uplinks);
  for (const Rack& rack : tiers.racks) {
    // A few pairs are all that some groups have, so the margin is doubled.
    const double share = rack.best_far_gbytes_s / usual_gbytes_s;
    if (share == 0 || share >= 1 - 2 * threshold) continue;
    findings.push_back(remark(
        FindingKind::tiers, Severity::warning,
        fmt::format("the group {} reaches other groups at {:.3g} GB/s at best; most reach {:.3g}",
                    list_of(rack.sites, sites), rack.best_far_gbytes_s, usual_gbytes_s),
        "Check the uplinks of its switch."));
    findings.back().hosts = hosts_at(rack.sites, sites);
  }
  if (!tiers.loners.empty()) {
    findings.push_back(
        remark(FindingKind::tiers, Severity::warning,
               fmt::format("every partner of {} is as slow as a pair between groups",
                           list_of(tiers.loners, sites)),
               "That is right for a host that is alone in its rack. Any other is a slow host."));
    findings.back().hosts = hosts_at(tiers.loners, sites);
  }
  return findings;
}

/// Pairs that failed once and then passed.
std::vector<Finding> describe_flukes(std::span<const Channel> channels, std::span<const Site> sites,
                                     double threshold) {
  std::vector<Finding> findings;
  std::vector<std::string> stalled, cleared;
  for_each_run(channels, site_pair, [&](std::span<const Channel> pair) {
    const auto any = [&](auto holds) { return std::ranges::any_of(pair, holds); };
    const auto name = [&] {
      return name_of(sites[pair[0].from]) + "/" + name_of(sites[pair[0].to]);
    };
    if (any([&](const Channel& one) { return shows(one, Symptom::dead, threshold); }) ||
        any([&](const Channel& one) { return shows(one, Symptom::slow, threshold); })) {
      return;
    }
    if (any([](const Channel& one) { return one.dead > 0; })) {
      stalled.push_back(name());
    } else if (any([&](const Channel& one) {
                 return one.attempts > 1 &&
                        one.worst_gbytes_s < (1 - threshold) * one.expected_gbytes_s;
               })) {
      cleared.push_back(name());
    }
  });
  if (!stalled.empty()) {
    findings.push_back(remark(FindingKind::noisy, Severity::warning,
                              fmt::format("{} missed a deadline once and passed when retested: {}",
                                          counted(stalled.size(), "pair"), some_of(stalled)),
                              "Look for a flapping link, or raise --probe-timeout."));
  }
  if (!cleared.empty()) {
    findings.push_back(remark(FindingKind::noisy, Severity::note,
                              fmt::format("{} looked slow once but not every time: {}",
                                          counted(cleared.size(), "pair"), some_of(cleared)),
                              "That is noise or congestion, unless the same pairs keep showing."));
  }
  return findings;
}

}  // namespace

std::string name_of(const Site& site) {
  return site.rank ? fmt::format("rank {}", *site.rank) : site.host;
}

Finding describe_fault(const Fault& fault, std::span<const Site> sites) {
  Finding finding{.evidence = evidence_of(fault)};
  if (fault.everywhere) {
    finding.kind = words_for(fault).link_kind;
    finding.message =
        fmt::format("every link that was tested {}: {}", words_for(fault).state, figures(fault));
    finding.advice =
        "Look at what all hosts share: the interface (--interface), firewall rules, the library "
        "and its variables.";
  } else if (fault.site) {
    describe_site(finding, fault, *fault.site, sites[*fault.site]);
  } else {
    describe_link(finding, fault, sites);
  }
  if (fault.symptom == Symptom::laggard) finding.severity = Severity::warning;
  if (fault.standing == Standing::recovered) {
    finding.kind = FindingKind::noisy;
    finding.severity = Severity::warning;
    finding.advice = "Look for other load on the host or the fabric, and run again.";
  } else if (awaits_retests(fault)) {
    finding.severity = Severity::warning;
    finding.advice = "Run again on these hosts and their neighbours with --depth full.";
  }
  return finding;
}

std::vector<Finding> describe_fabric(const Assessment& assessment, std::span<const Site> sites,
                                     double threshold) {
  const Fabric& fabric = assessment.fabric;
  std::vector<Finding> findings;
  if (fabric.tiers) {
    findings = describe_tiers(*fabric.tiers, fabric.near_gbytes_s, sites, threshold);
  }
  if (const auto& fast = fabric.fast_minority) {
    findings.push_back(remark(
        FindingKind::tiers, Severity::warning,
        fmt::format("{} reach each other at {:.3g} GB/s, and the other pairs agree on {:.3g} GB/s",
                    list_of(fast->sites, sites), fast->gbytes_s, fabric.near_gbytes_s),
        "That is right if they share a faster path. If not, all the others are slow."));
  }
  for (const auto& [rail, share] : fabric.slow_rails) {
    findings.push_back(
        remark(FindingKind::tiers, Severity::warning,
               fmt::format("rail {} is {:.0f}% slower than the others on all hosts", rail,
                           100 * (1 - share)),
               "Its pairs were compared among themselves. Check that rail's switch and adapters."));
    findings.back().subject = {SubjectType::rail, std::to_string(rail)};
    findings.back().evidence["shortfall_share"] = 1 - share;
  }
  if (fabric.threshold > threshold) {
    findings.push_back(remark(FindingKind::noisy, Severity::warning,
                              fmt::format("comparable pairs scatter so much that only what is "
                                          "{:.0f}% under them counts as slow, not {:.0f}%",
                                          100 * fabric.threshold, 100 * threshold),
                              "Run on idle hosts, with a CPU bound to each rank."));
  }
  append(findings, describe_flukes(assessment.channels, sites, fabric.threshold));
  return findings;
}

}  // namespace collbench
