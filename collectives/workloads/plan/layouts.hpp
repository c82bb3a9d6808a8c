#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/report.hpp"
#include "collectives/workloads/plan/parallelism.hpp"

namespace collbench {

/// One item of --groups, before the ranks are known.
struct LayoutSpec {
  enum class Kind : std::uint8_t { world, node, rail, halves, block, stride, listed, parallel };
  Kind kind = Kind::world;
  std::string name = "world";
  int number = 0;                        // of block:K and stride:K
  std::vector<std::vector<int>> groups;  // when they are listed

  bool operator==(const LayoutSpec&) const = default;
};

/// Throws UsageError.
LayoutSpec parse_layout(std::string_view text);

/// `host_of_rank` numbers the hosts from 0, in the order of their first ranks. Throws UsageError
/// when the layout does not fit.
Layout resolve_layout(const LayoutSpec& spec, std::span<const int> host_of_rank,
                      const std::optional<Parallelism>& parallelism = std::nullopt);

}  // namespace collbench
