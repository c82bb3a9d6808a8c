#include "collectives/workloads/plan/parallelism.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

constexpr std::array<Named<Axis>, 5> kAxes{
    {{Axis::tp, "tp"}, {Axis::cp, "cp"}, {Axis::ep, "ep"}, {Axis::dp, "dp"}, {Axis::pp, "pp"}}};
constexpr std::string_view kExpertReplicas = "edp";

std::size_t place(Axis axis) { return static_cast<std::size_t>(axis); }

Axis parse_axis(std::string_view text) { return row_named(kAxes, "parallelism", text).value; }

[[noreturn]] void reject_repeat(Axis axis) {
  throw UsageError("{} appears twice. List it once.", name_in(kAxes, axis));
}

}  // namespace

int Parallelism::ranks() const {
  int product = 1;
  for (const Axis axis : order) product *= size(axis);
  return product;
}

std::string Parallelism::sizes_text() const {
  std::vector<std::string> parts;
  for (const Axis axis : order) {
    if (size(axis) == 1 && axis != Axis::dp) continue;
    parts.push_back(fmt::format("{}={}", name_in(kAxes, axis), size(axis)));
  }
  return fmt::format("{}", fmt::join(parts, ","));
}

std::string Parallelism::order_text() const {
  std::vector<std::string_view> names;
  names.reserve(order.size());
  for (const Axis axis : order) names.push_back(name_in(kAxes, axis));
  return fmt::format("{}", fmt::join(names, ","));
}

Parallelism parse_parallelism(std::string_view sizes) {
  Parallelism parallelism;
  std::uint64_t ranks = 1;
  for (const std::string_view item : split(sizes, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    if (sides.size() != 2) {
      throw UsageError("'{}' is not a parallelism size. Write it like tp=8,pp=4,dp=16.", item);
    }
    const Axis axis = parse_axis(sides[0]);
    if (parallelism.sizes.at(place(axis))) reject_repeat(axis);
    const std::uint64_t size = parse_whole_number(sides[1], 1, kMostRanks);
    ranks *= size;
    if (ranks > kMostRanks) {
      throw UsageError("these sizes need more than {} ranks. Use smaller sizes.", kMostRanks);
    }
    parallelism.sizes.at(place(axis)) = static_cast<int>(size);
  }
  return parallelism;
}

std::array<Axis, 5> parse_rank_order(std::string_view text) {
  std::array<Axis, 5> order = Parallelism().order;
  auto* unplaced = order.begin();
  for (const std::string_view name : split(text, text.find('-') == text.npos ? ',' : '-')) {
    const Axis axis = parse_axis(name);
    auto* const found = std::find(unplaced, order.end(), axis);
    if (found == order.end()) reject_repeat(axis);
    std::rotate(unplaced++, found, found + 1);
  }
  return order;
}

bool names_parallel_groups(std::string_view name) {
  return std::ranges::all_of(split(name, '_'), [](std::string_view part) {
    return find_named(kAxes, part) != nullptr || names_match(part, kExpertReplicas);
  });
}

RankGrid::RankGrid(const Parallelism& parallelism, int world_size)
    : parallelism_(parallelism), world_size_(world_size) {
  for (const Axis axis : parallelism.order) sizes_.at(place(axis)) = parallelism.size(axis);
  const int experts = size(Axis::ep);
  const int replica_ranks = size(Axis::tp) * size(Axis::cp) * size(Axis::pp);
  const int replicas = world_size / replica_ranks;
  std::optional<int>& given = parallelism_.sizes.at(place(Axis::dp));
  dp_holds_ep_ = given.value_or(replicas) == replicas;
  if (world_size % (replica_ranks * experts) != 0 ||
      (!dp_holds_ep_ && parallelism.ranks() != world_size)) {
    throw UsageError(
        "--parallel needs {}{}, but the job has {}. Change --parallel or the number of ranks.",
        given ? "" : "a multiple of ",
        counted(static_cast<std::size_t>(parallelism.ranks()), "rank"), world_size);
  }
  given = given.value_or(replicas);
  sizes_.at(place(Axis::dp)) = replicas / experts;
}

void RankGrid::require_fit(const Parallelism& parallelism, int world_size) {
  [[maybe_unused]] const RankGrid grid(parallelism, world_size);
}

Layout RankGrid::layout(const std::string& name) const {
  std::set<Axis> along;
  for (const std::string_view part : split(name, '_')) {
    const Axis axis = names_match(part, kExpertReplicas) ? Axis::dp : parse_axis(part);
    along.insert(axis);
    if (dp_holds_ep_ && names_match(part, "dp")) along.insert(Axis::ep);
  }
  Layout layout{name};
  for (int rank = 0; rank < world_size_; ++rank) {
    // The ranks of a group agree on all the other axes.
    int group = 0;
    int groups = 1;
    int rest = rank;
    for (const Axis axis : parallelism_.order) {
      if (!along.contains(axis)) {
        group += rest % size(axis) * groups;
        groups *= size(axis);
      }
      rest /= size(axis);
    }
    layout.groups.resize(static_cast<std::size_t>(groups));
    layout.groups[static_cast<std::size_t>(group)].push_back(rank);
  }
  return layout;
}

std::string RankGrid::dense_replicas() const {
  return fmt::format("dp{}{}", size(Axis::cp) > 1 ? "_cp" : "",
                     size(Axis::ep) > 1 && !dp_holds_ep_ ? "_ep" : "");
}

std::string RankGrid::expert_replicas() const {
  return fmt::format("{}{}", size(Axis::ep) > 1 && dp_holds_ep_ ? kExpertReplicas : "dp",
                     size(Axis::cp) > 1 ? "_cp" : "");
}

}  // namespace collbench
