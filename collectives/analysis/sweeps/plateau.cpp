#include "collectives/analysis/sweeps/plateau.hpp"

#include <algorithm>

#include "collectives/core/units.hpp"

namespace collbench {
namespace {

constexpr std::uint64_t kLeastBytes = 256 * kKiB;
/// Eight H100s take 4 ms for 1 GiB, which is on their plateau, and 1 ms for 256 MiB, which is not.
constexpr double kLeastUs = 3000;
/// A ring adds some microseconds of latency for each rank.
constexpr double kLeastUsForEachRank = 40;
/// Where the sweep has a size this much smaller, its time shows the latency.
constexpr std::uint64_t kSmallerBy = 16;
constexpr double kLeastTimesLatency = 4;

double time_us_of(const Result* result) { return result->time_us.typical().value_or(0); }
std::uint64_t bytes_of(const Result* result) { return result->key.bytes.value_or(0); }

bool is_on_plateau(const Result* result, const Result* smallest) {
  const bool shows_latency = bytes_of(smallest) <= bytes_of(result) / kSmallerBy;
  return bytes_of(result) >= kLeastBytes &&
         time_us_of(result) >=
             std::max({kLeastUs, kLeastUsForEachRank * result->group_size.value_or(1),
                       shows_latency ? kLeastTimesLatency * time_us_of(smallest) : 0});
}

}  // namespace

Peak find_peak(std::span<const Result* const> sweep) {
  const Result* smallest = std::ranges::min(sweep, {}, bytes_of);
  const Result* peak = std::ranges::max(sweep, {}, [&](const Result* result) {
    return std::pair(is_on_plateau(result, smallest), result->busbw_gbytes_s);
  });
  return {peak, is_on_plateau(peak, smallest)};
}

}  // namespace collbench
