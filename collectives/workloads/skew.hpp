#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

enum class Skew : std::uint8_t { ramp, even, zipf, single };

inline constexpr std::array<Named<Skew>, 4> kSkews{{{Skew::ramp, "ramp", "uneven"},
                                                    {Skew::even, "even", "none equal uniform 0"},
                                                    {Skew::zipf, "zipf"},
                                                    {Skew::single, "single", "one"}}};

// In every skew the last rank has the largest share.

/// Shares that add up to `total`.
std::vector<std::size_t> shares_of_total(Skew skew, std::uint64_t total, int ranks);
/// Shares of which the largest is `largest`.
std::vector<std::size_t> shares_up_to(Skew skew, std::uint64_t largest, int ranks);

}  // namespace collbench
