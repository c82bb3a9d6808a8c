#include "collectives/analysis/sweeps/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

std::string subject_of(const Expectation& expectation) {
  return expectation.collective + (expectation.layout ? "@" + *expectation.layout : "");
}

double busbw_of(const Result& result) { return result.busbw_gbytes_s.value_or(0); }

std::map<std::string, const Result*> best_by_layout(const Expectation& expectation,
                                                    std::span<const Result> results) {
  std::map<std::string, const Result*> best;
  for (const Result& result : results) {
    if (!result.busbw_gbytes_s || !matches(expectation, result.key)) continue;
    const Result*& leader = best[result.key.layout];
    if (leader == nullptr || busbw_of(result) > busbw_of(*leader)) leader = &result;
  }
  return best;
}

std::string slowest_group(const Result& result) {
  if (result.groups.size() < 2) return {};
  const auto slowest = std::ranges::max_element(result.groups, {}, &GroupResult::median_us);
  return fmt::format("; group {} of {} is the slowest", slowest->index, result.groups.size());
}

Finding shortfall(const Expectation& expectation, const Result& best) {
  return {.kind = FindingKind::below_expectation,
          .message = fmt::format(
              "{}@{} reaches {:.4g} GB/s of bus bandwidth at its best size ({}), {:.1f}% under the "
              "expected {:g} GB/s{}",
              best.key.collective, best.key.layout, busbw_of(best),
              format_bytes(best.key.bytes.value_or(0)),
              100 * (1 - busbw_of(best) / expectation.busbw_gbytes_s), expectation.busbw_gbytes_s,
              slowest_group(best)),
          .advice =
              "Check that the sizes are large enough to fill the links. If `collbench "
              "diagnose` blames no host or link, look at what all hosts share: transport, "
              "variables, switch settings.",
          .case_id = best.case_id};
}

Finding unmeasured(const Expectation& expectation) {
  return {.kind = FindingKind::below_expectation,
          .message = fmt::format("{} should reach {:g} GB/s, but no such case has a bus bandwidth",
                                 subject_of(expectation), expectation.busbw_gbytes_s),
          .advice = "See why its cases were skipped or not run, or correct --expect-busbw."};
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
    const auto best = best_by_layout(expectation, results);
    if (best.empty()) findings.push_back(unmeasured(expectation));
    for (const auto& [layout, result] : best) {
      if (busbw_of(*result) < expectation.busbw_gbytes_s) {
        findings.push_back(shortfall(expectation, *result));
      }
    }
  }
  return findings;
}

}  // namespace collbench
