#include "collectives/workloads/skew.hpp"

#include <numeric>

namespace collbench {
namespace {

/// Whole numbers, so that every host computes the same shares.
std::uint64_t weight(Skew skew, std::uint64_t rank, std::uint64_t ranks) {
  const bool last = rank + 1 == ranks;
  switch (skew) {
    case Skew::ramp:
      return rank % 4 == 1 && !last ? 0 : (rank + 1) * (rank + 1);
    case Skew::zipf:
      return (std::uint64_t{1} << 32) / (ranks - rank);
    case Skew::single:
      return last ? 1 : 0;
    case Skew::even:
      break;
  }
  return 1;
}

std::vector<std::size_t> weights(Skew skew, int ranks) {
  std::vector<std::size_t> all(static_cast<std::size_t>(ranks));
  for (std::size_t rank = 0; rank < all.size(); ++rank) all[rank] = weight(skew, rank, all.size());
  return all;
}

std::size_t sum(const std::vector<std::size_t>& shares) {
  return std::accumulate(shares.begin(), shares.end(), std::size_t{0});
}

void scale(std::vector<std::size_t>& shares, std::uint64_t times, std::uint64_t over) {
  for (std::size_t& share : shares) share = std::size_t(__uint128_t{share} * times / over);
}

}  // namespace

std::vector<std::size_t> shares_of_total(Skew skew, std::uint64_t total, int ranks) {
  std::vector<std::size_t> shares = weights(skew, ranks);
  scale(shares, total, sum(shares));
  // What rounding left over goes one each to the last ranks that are not meant to be empty.
  std::uint64_t left = total - sum(shares);
  for (std::size_t rank = shares.size(); rank-- > 0 && left > 0;) {
    if (weight(skew, rank, shares.size()) == 0) continue;
    ++shares[rank];
    --left;
  }
  return shares;
}

std::vector<std::size_t> shares_up_to(Skew skew, std::uint64_t largest, int ranks) {
  std::vector<std::size_t> shares = weights(skew, ranks);
  scale(shares, largest, shares.back());
  return shares;
}

}  // namespace collbench
