#include "collectives/analysis/sweeps/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

double busbw_of(const Result& result) { return result.busbw_gbytes_s.value_or(0); }

/// The fastest result of each layout, type and op.
auto best_results(const Expectation& expectation, std::span<const Result> results) {
  std::map<std::array<std::optional<std::string>, 3>, const Result*> best;
  for (const Result& result : results) {
    if (!result.busbw_gbytes_s || !matches(expectation, result.key)) continue;
    const Result*& leader = best[{result.key.layout, result.key.dtype, result.key.op}];
    if (leader == nullptr || busbw_of(result) > busbw_of(*leader)) leader = &result;
  }
  return best;
}

Finding shortfall(const Expectation& expectation, const Result& best) {
  Finding finding =
      make_finding(Reason::below_expected_bandwidth,
                   {{"collective", best.key.collective},
                    {"layout", best.key.layout},
                    {"dtype", best.key.dtype},
                    {"op", best.key.op},
                    {"size_bytes", best.key.bytes},
                    {"measured_gbytes_s", busbw_of(best)},
                    {"expected_gbytes_s", expectation.busbw_gbytes_s},
                    {"shortfall_share", 1 - busbw_of(best) / expectation.busbw_gbytes_s}});
  finding.case_id = best.case_id;
  if (best.groups.size() > 1) {
    const auto slowest = std::ranges::max_element(best.groups, {}, &GroupResult::median_us);
    finding.evidence.insert(
        {{"slowest_group", slowest->index}, {"group_count", best.groups.size()}});
  }
  return finding;
}

Finding unmeasured(const Expectation& expectation) {
  return make_finding(Reason::expectation_not_measured,
                      {{"collective", expectation.collective},
                       {"layout", expectation.layout},
                       {"expected_gbytes_s", expectation.busbw_gbytes_s}});
}

}  // namespace

Expectation parse_expectation(std::string_view text) {
  const std::vector<std::string_view> sides = split(text, '=');
  const std::vector<std::string_view> names = split(sides.front(), '@');
  if (sides.size() != 2 || names.size() > 2 || names.front().empty() || names.back().empty()) {
    throw UsageError(
        "'{}' is not an expectation. Write COLLECTIVE@LAYOUT=GB/s, as in all_reduce@node=450.",
        text);
  }
  std::string_view figure = sides.back();
  if (figure.ends_with("GB/s")) figure.remove_suffix(4);
  Expectation expectation{.collective = std::string(names.front()),
                          .busbw_gbytes_s = parse_positive_number(figure)};
  if (names.size() == 2) expectation.layout = lowercase(names.back());
  return expectation;
}

bool matches(const Expectation& expectation, const CaseKey& key) {
  return names_match(expectation.collective, key.collective) &&
         expectation.layout.value_or(key.layout) == key.layout;
}

std::vector<Finding> check_expectations(std::span<const Expectation> expectations,
                                        std::span<const Result> results) {
  std::vector<Finding> findings;
  for (const Expectation& expectation : expectations) {
    const auto best = best_results(expectation, results);
    if (best.empty()) findings.push_back(unmeasured(expectation));
    for (const auto& [key, result] : best) {
      if (busbw_of(*result) < expectation.busbw_gbytes_s) {
        findings.push_back(shortfall(expectation, *result));
      }
    }
  }
  return findings;
}

}  // namespace collbench
