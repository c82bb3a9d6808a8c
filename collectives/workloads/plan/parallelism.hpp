#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

enum class Axis : std::uint8_t { tp, cp, ep, dp, pp };

/// --parallel and --rank-order, before the number of ranks is known.
struct Parallelism {
  std::array<std::optional<int>, 5> sizes;  // by Axis
  /// Megatron's. The first changes fastest from rank to rank.
  std::array<Axis, 5> order{Axis::tp, Axis::cp, Axis::ep, Axis::dp, Axis::pp};

  int size(Axis axis) const { return sizes.at(static_cast<std::size_t>(axis)).value_or(1); }
  /// The product of the sizes.
  int ranks() const;
  /// "tp=8,dp=16,pp=4", and "tp,cp,ep,dp,pp".
  std::string sizes_text() const;
  std::string order_text() const;
};

// Both throw UsageError.
Parallelism parse_parallelism(std::string_view sizes);
/// The axes that it leaves out come last.
std::array<Axis, 5> parse_rank_order(std::string_view text);

/// An axis, "edp", or several of them joined as in "dp_cp".
bool names_parallel_groups(std::string_view name);

/// A job's ranks along the axes.
///
/// Without dp, that axis takes the ranks that are left. People count expert parallelism in two
/// ways: as an axis beside dp, or as Megatron and DeepSpeed do, as a part of each dp group. The
/// number of ranks tells which is meant, and the groups called dp have the size that was given.
class RankGrid {
 public:
  /// Throws UsageError.
  RankGrid(const Parallelism& parallelism, int world_size);
  static void require_fit(const Parallelism& parallelism, int world_size);

  int size(Axis axis) const { return sizes_.at(static_cast<std::size_t>(axis)); }
  int world_size() const { return world_size_; }
  bool dp_holds_ep() const { return dp_holds_ep_; }
  /// With dp filled in.
  const Parallelism& parallelism() const { return parallelism_; }

  Layout layout(const std::string& name) const;

  /// The names of the groups whose ranks hold the same dense weights, and the same experts.
  std::string dense_replicas() const;
  std::string expert_replicas() const;

 private:
  Parallelism parallelism_;
  int world_size_;
  std::array<int, 5> sizes_{};  // dp's is without ep
  bool dp_holds_ep_ = false;
};

}  // namespace collbench
