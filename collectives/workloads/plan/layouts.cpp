#include "collectives/workloads/plan/layouts.hpp"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

using Kind = LayoutSpec::Kind;

constexpr std::array<Named<Kind>, 6> kKinds{{{Kind::world, "world", "all"},
                                             {Kind::node, "node", "host local"},
                                             {Kind::rail, "rail"},
                                             {Kind::halves, "halves"},
                                             {Kind::block, "block"},
                                             {Kind::stride, "stride"}}};

LayoutSpec parse_listed(std::string_view text) {
  LayoutSpec spec{Kind::listed, ""};
  std::set<int> taken;
  for (const std::string_view members : split(text, '/')) {
    std::vector<int>& group = spec.groups.emplace_back();
    for (const std::string_view member : split(members, '+')) {
      group.push_back(static_cast<int>(parse_whole_number(member, 0, kMostRanks)));
      if (!taken.insert(group.back()).second) {
        throw UsageError(
            "the groups '{}' overlap: rank {} appears twice. Groups joined by '/' run at the same "
            "time. To run them one after another, separate them with commas.",
            text, group.back());
      }
    }
    spec.name += fmt::format("{}{}", spec.name.empty() ? "" : "/", fmt::join(group, "+"));
  }
  return spec;
}

void require_fit(const LayoutSpec& spec, int world_size) {
  const std::string world = counted(static_cast<std::size_t>(world_size), "rank");
  if (spec.number != 0 && world_size % spec.number != 0) {
    throw UsageError("--groups {} does not fit {}. Use a number that divides {}.", spec.name, world,
                     world_size);
  }
  for (const std::vector<int>& group : spec.groups) {
    for (const int rank : group) {
      if (rank < world_size) continue;
      throw UsageError("--groups {} does not fit {}: there is no rank {}. Ranks count from 0.",
                       spec.name, world, rank);
    }
  }
}

}  // namespace

LayoutSpec parse_layout(std::string_view text) {
  if (text.find_first_of("0123456789") == 0) return parse_listed(text);
  if (names_parallel_groups(text)) return {Kind::parallel, lowercase(text)};
  const std::size_t colon = text.find(':');
  const auto& kind = row_named(kKinds, "layout", text.substr(0, colon));
  const bool numbered = kind.value == Kind::block || kind.value == Kind::stride;
  if (numbered != (colon != text.npos)) {
    throw UsageError("'{}' is not a group layout. Write {}{}.", text, kind.name,
                     numbered ? ":K, as in block:4" : "");
  }
  if (!numbered) return {kind.value, std::string(kind.name)};
  const auto number = static_cast<int>(parse_whole_number(text.substr(colon + 1), 1, kMostRanks));
  return {kind.value, fmt::format("{}:{}", kind.name, number), number};
}

Layout resolve_layout(const LayoutSpec& spec, std::span<const int> host_of_rank,
                      const std::optional<Parallelism>& parallelism) {
  const auto world_size = static_cast<int>(host_of_rank.size());
  require_fit(spec, world_size);
  if (spec.kind == Kind::listed) return {spec.name, spec.groups};
  if (spec.kind == Kind::parallel) {
    if (parallelism) return RankGrid(*parallelism, world_size).layout(spec.name);
    throw UsageError("the groups {} are not defined. Add --parallel, as in tp=8,pp=4,dp=16.",
                     spec.name);
  }

  std::map<int, int> seen_on_host;
  const auto group_of = [&](int rank) {
    const int host = host_of_rank[static_cast<std::size_t>(rank)];
    switch (spec.kind) {
      case Kind::node:
        return host;
      case Kind::rail:
        return seen_on_host[host]++;
      case Kind::halves:
        return 2 * rank / world_size;
      case Kind::block:
        return rank / spec.number;
      case Kind::stride:
        return rank % spec.number;
      default:
        return 0;
    }
  };
  Layout layout{spec.name};
  for (int rank = 0; rank < world_size; ++rank) {
    const auto group = static_cast<std::size_t>(group_of(rank));
    if (group >= layout.groups.size()) layout.groups.resize(group + 1);
    layout.groups[group].push_back(rank);
  }
  return layout;
}

}  // namespace collbench
