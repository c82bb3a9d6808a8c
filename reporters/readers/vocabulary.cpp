#include "reporters/readers/vocabulary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "collectives/core/data_type.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/line.hpp"

namespace collbench::logs {
namespace {

template <class Table>
std::string our_name(const Table& table, std::string_view name) {
  const auto* row = find_named(table, name);
  return row != nullptr ? std::string(row->name) : lowercase(name);
}

std::string without_mpi_prefix(std::string_view name) {
  const std::string lower = lowercase(name);
  return lower.starts_with("mpi_") ? lower.substr(4) : lower;
}

std::string layout_name(const std::vector<std::vector<int>>& groups) {
  if (groups.size() <= 1) return "world";
  const std::size_t size = groups.front().size();
  bool is_block = true;
  bool is_stride = true;
  std::vector<std::string> lists;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (groups[group].size() != size) is_block = is_stride = false;
    for (std::size_t i = 0; i < groups[group].size(); ++i) {
      const auto rank = static_cast<std::size_t>(groups[group][i]);
      is_block = is_block && rank == group * size + i;
      is_stride = is_stride && rank == i * groups.size() + group;
    }
    lists.push_back(fmt::format("{}", fmt::join(groups[group], "+")));
  }
  if (is_block) return fmt::format("block:{}", size);
  if (is_stride) return fmt::format("stride:{}", groups.size());
  return fmt::format("{}", fmt::join(lists, "/"));
}

}  // namespace

std::string collective_named(std::string_view name) { return our_name(kLoggedCollectives, name); }

std::string dtype_named(std::string_view name) {
  return our_name(kDataTypes, without_mpi_prefix(name));
}

std::string op_named(std::string_view name) {
  return our_name(kReduceOps, without_mpi_prefix(name));
}

void add_mode(std::optional<std::string>& mode, std::string_view option) {
  constexpr std::size_t kLongestMode = 200;
  std::string name = lowercase(option);
  const auto is_special = [](char letter) {
    return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9');
  };
  std::ranges::replace_if(name, is_special, '_');
  if (!name.empty()) mode = (mode ? *mode + '+' + name : name).substr(0, kLongestMode);
}

std::optional<int> process_count(std::string_view word) {
  constexpr int kMost = 1 << 24;
  const auto count = number<int>(word);
  return count > 0 && count <= kMost ? count : std::nullopt;
}

std::optional<std::string> collective_of_program(std::string_view word) {
  const std::string_view file = word.substr(word.rfind('/') + 1);
  const std::size_t ending = file.find("_perf");
  if (ending == 0 || ending == std::string_view::npos) return std::nullopt;
  return collective_named(file.substr(0, ending));
}

double bus_factor(const LoggedCollective& collective, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  if (collective.name == "all_reduce") return 2 * others;
  return collective.in_parts ? others : 1;
}

Layout layout_of_colours(std::span<const std::uint64_t> colour_by_rank) {
  Layout layout;
  std::map<std::uint64_t, std::size_t> group_by_colour;
  for (std::size_t rank = 0; rank < colour_by_rank.size(); ++rank) {
    const auto [entry, is_new] =
        group_by_colour.emplace(colour_by_rank[rank], layout.groups.size());
    if (is_new) layout.groups.emplace_back();
    layout.groups[entry->second].push_back(static_cast<int>(rank));
  }
  layout.name = layout_name(layout.groups);
  return layout;
}

}  // namespace collbench::logs
