#include "collectives/analysis/hangs/repetition.hpp"

#include <algorithm>

namespace collbench {
namespace {

/// For each distance d, how many calls back from `last` equal those d earlier (the Z algorithm).
std::vector<std::size_t> matches_by_distance(const Trace& trace, std::size_t last) {
  const auto are_alike = [&](std::size_t first_back, std::size_t second_back) {
    const TracedCall& first = trace.calls[last - first_back];
    const TracedCall& second = trace.calls[last - second_back];
    return first.site == second.site && (first.input_elements == second.input_elements ||
                                         trace.site_of(first).collective == "all_to_all");
  };
  std::vector<std::size_t> matches(last + 1);
  for (std::size_t distance = 1, left = 0, right = 0; distance <= last; ++distance) {
    std::size_t& length = matches[distance];
    if (distance < right) length = std::min(right - distance, matches[distance - left]);
    while (distance + length <= last && are_alike(length, distance + length)) ++length;
    if (distance + length > right) {
      left = distance;
      right = distance + length;
    }
  }
  return matches;
}

}  // namespace

std::size_t repeated_calls(const Trace& trace, std::size_t call) {
  return std::ranges::max(matches_by_distance(trace, call));
}

std::vector<std::size_t> pattern_breakers(const std::vector<std::size_t>& repeated) {
  std::vector<std::size_t> breakers;
  const std::size_t most = std::ranges::max(repeated);
  for (std::size_t i = 0; i < repeated.size(); ++i) {
    if (2 * repeated[i] + 1 < most) breakers.push_back(i);
  }
  return breakers;
}

std::optional<std::size_t> calls_per_step(const Trace& trace) {
  if (trace.calls.empty()) return std::nullopt;
  // The very last calls may be those of the job's end.
  const std::size_t last = trace.calls.size() - 1 - trace.calls.size() / 8;
  const std::vector<std::size_t> matches = matches_by_distance(trace, last);
  const auto longest = std::ranges::max_element(matches);
  const auto period = static_cast<std::size_t>(longest - matches.begin());
  if (period == 0 || *longest < period || 2 * (*longest + period) < last) return std::nullopt;
  return period;
}

}  // namespace collbench
