#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/finding.hpp"
#include "collectives/results/result.hpp"

namespace collbench {

/// The bus bandwidth that a collective must reach at its best size.
struct Expectation {
  std::string collective;
  std::optional<std::string> layout;  // empty: each layout that is run
  double busbw_gbytes_s = 0;
};

/// "all_reduce@node=450" or "all_reduce=450". Throws UsageError.
Expectation parse_expectation(std::string_view text);

bool matches(const Expectation& expectation, const CaseKey& key);

/// An error for each layout that falls short, and for each expectation that nothing measured.
std::vector<Finding> check_expectations(std::span<const Expectation> expectations,
                                        std::span<const Result> results);

}  // namespace collbench
