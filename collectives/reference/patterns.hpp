#pragma once

#include "collectives/reference/pattern.hpp"

namespace collbench {

// What make_pattern chooses from.

std::unique_ptr<Pattern> make_copy_pattern(const PatternSpec& spec);
std::unique_ptr<Pattern> make_exact_pattern(const PatternSpec& spec);
std::unique_ptr<Pattern> make_random_pattern(const PatternSpec& spec);
std::unique_ptr<Pattern> make_edge_pattern(const PatternSpec& spec);
std::unique_ptr<Pattern> make_non_finite_pattern(const PatternSpec& spec);

/// What a floating mean multiplies the sum by: 1/n, as the backend rounds it.
Value mean_factor(const PatternSpec& spec);

}  // namespace collbench
