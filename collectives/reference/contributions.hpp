#pragma once

#include "collectives/reference/symptoms.hpp"

namespace collbench {

/// The ranks whose loss, doubling or replacement would turn the reduction into `actual`.
std::vector<Explanation> explain_contributions(const Pattern& pattern, std::uint64_t first_index,
                                               std::span<const std::byte> actual);

}  // namespace collbench
