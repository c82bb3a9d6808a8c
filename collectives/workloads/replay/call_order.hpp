#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace collbench {

/// One order of all calls that agrees with each rank's own.
struct CallOrder {
  /// By call: the length of the longest chain of calls that ends in it.
  std::vector<std::size_t> levels;

  struct Wait {
    std::size_t rank;
    std::size_t call;
  };
  /// If there is no such order: where each rank would wait for ever.
  std::vector<Wait> deadlock;
};

/// A call is a number, which each rank that takes part in it lists once. `may_go_early` has an
/// entry for each call. Where the ranks are stuck, such a call is moved forward on those that are
/// late.
CallOrder order_calls(std::span<const std::vector<std::size_t>> calls_by_rank,
                      const std::vector<bool>& may_go_early);

}  // namespace collbench
