#include "reporters/writers/leaves.hpp"

#include <algorithm>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

using Names = std::vector<std::string>;
using Switches = std::unordered_map<std::string, Switch>;

constexpr std::size_t kMostLayers = 16;
constexpr std::size_t kMostInASubject = 4096;

/// A subject may be several switches, as in "spine[1-4]".
Names names_in(const std::string& subject) {
  try {
    return expand_host_list(subject, kMostInASubject);
  } catch (const UsageError&) {
    return {};  // one name that only looks like a list
  }
}

/// From the top, as far as the switches form a tree.
Names path_to(const std::string& leaf, Switches& switches) {
  Names path{leaf};
  while (path.size() < kMostLayers && switches[path.back()].parents.size() == 1) {
    path.push_back(switches[path.back()].parents.front());
  }
  std::ranges::reverse(path);
  return path;
}

/// Adds the switches that are below a blamed one.
void pass_down(std::map<std::string, Blame>& blames, const Topology& topology) {
  const std::map<std::string, Blame> own = blames;
  for (std::size_t layer = 0, known = 0; layer < kMostLayers && known < blames.size(); ++layer) {
    known = blames.size();
    for (const Switch& one : topology.switches) {
      for (const std::string& parent : one.parents) {
        const auto above = blames.find(parent);
        if (above == blames.end()) continue;
        const Blame& blame = above->second;
        blames.try_emplace(
            one.name, Blame{blame.tone, own.contains(parent) ? blame.text + " above" : blame.text});
      }
    }
  }
}

}  // namespace

std::map<std::string, Blame> blame_by_name(const Report& report, SubjectType type) {
  std::map<std::string, Blame> blames;
  for (const Finding& finding : report.findings) {
    const std::optional<Subject>& subject = finding.subject;
    if (!subject || subject->type != type || finding.severity == Severity::note) continue;
    const Blame blame{finding.severity == Severity::error ? Tone::bad : Tone::warning,
                      std::string(name_in(kFindingKinds, finding.kind))};
    Names names = names_in(subject->name);
    names.push_back(subject->name);
    for (const std::string& name : names) {
      if (blame.tone > blames[name].tone) blames[name] = blame;
    }
  }
  return blames;
}

Leaves::Leaves(const Report& report) {
  if (!report.topology) return;
  const Topology& topology = *report.topology;
  is_inferred_ = topology.source == kInferredTopology;
  Switches switches;
  for (const Switch& one : topology.switches) switches.emplace(one.name, one);
  std::map<std::string, std::set<std::string>> hosts_by_leaf;
  for (const Attachment& attachment : topology.attachments) {
    if (attachment.leaf) hosts_by_leaf[*attachment.leaf].insert(attachment.host);
  }
  std::vector<Names> paths;
  paths.reserve(hosts_by_leaf.size());
  for (const auto& [leaf, hosts] : hosts_by_leaf) paths.push_back(path_to(leaf, switches));
  std::ranges::sort(paths, [](const Names& first, const Names& second) {
    return std::ranges::lexicographical_compare(first, second, host_order);
  });

  std::map<std::string, Blame> blames = blame_by_name(report, SubjectType::network_switch);
  pass_down(blames, topology);
  std::unordered_map<std::string, std::size_t> numbers;
  for (const Names& path : paths) {
    const std::string& name = path.back();
    const Names hosts(hosts_by_leaf[name].begin(), hosts_by_leaf[name].end());
    for (const std::string& host : hosts) by_host_[host].push_back(leaves_.size());
    numbers[name] = leaves_.size();
    leaves_.push_back({is_inferred_ ? host_list(hosts) : name, hosts.size(), switches[name].uplinks,
                       blames[name]});
  }
  for (const Attachment& attachment : topology.attachments) {
    if (!attachment.rank) continue;
    std::optional<std::size_t>& leaf = by_rank_[*attachment.rank];
    if (attachment.leaf) leaf = numbers.at(*attachment.leaf);
  }
}

const std::vector<std::size_t>& Leaves::of_host(const std::string& host) const {
  static const std::vector<std::size_t> kNone;
  const auto found = by_host_.find(host);
  return found == by_host_.end() ? kNone : found->second;
}

std::optional<std::size_t> Leaves::of_end(const std::string& host, std::optional<int> rank) const {
  if (const auto found = by_rank_.find(rank.value_or(-1)); found != by_rank_.end()) {
    return found->second;
  }
  const std::vector<std::size_t>& leaves = of_host(host);
  return leaves.size() == 1 ? std::optional(leaves.front()) : std::nullopt;
}

bool Leaves::comes_before(const std::string& first_host, const std::string& second_host) const {
  const std::vector<std::size_t>& first = of_host(first_host);
  const std::vector<std::size_t>& second = of_host(second_host);
  return first.empty() || second.empty() ? !first.empty() : first < second;
}

std::string Leaves::name_of(std::span<const std::size_t> leaves) const {
  std::set<std::string> names;
  for (const std::size_t leaf : leaves) names.insert(leaves_[leaf].name);
  if (names.size() == 1) return *names.begin();
  const Names list(names.begin(), names.end());
  return is_inferred_ ? join_words(list) : host_list(list);
}

}  // namespace collbench
