#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

/// What a collective must reach at its best size.
struct Expectation {
  enum class Figure : std::uint8_t { busbw_gbytes_s, share_of_ceiling, latency_us };

  std::string rule;  // as it was given
  std::string collective;
  std::optional<std::string> layout;  // empty: each layout that is run
  Figure figure = Figure::busbw_gbytes_s;
  double required = 0;

  std::string_view flag() const {
    return figure == Figure::latency_us ? "--expect-latency" : "--expect-busbw";
  }
};

// Both throw UsageError.

/// "all_reduce@node=450", "all_reduce=400Gbit" or "all_reduce=90%".
Expectation parse_expectation(std::string_view text);
/// "all_reduce@node=30us".
Expectation parse_latency_expectation(std::string_view text);

bool matches(const Expectation& expectation, const CaseKey& key);

/// Lists in the report how each expectation fares among the results, for each layout, type and op,
/// and adds an error for each that is not met. Where a host's own group falls short and another
/// host's does not, the error names the host.
void judge_expectations(Report& report, std::span<const Expectation> expectations,
                        std::span<const Result> results);

}  // namespace collbench
