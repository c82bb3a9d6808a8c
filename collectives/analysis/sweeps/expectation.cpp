#include "collectives/analysis/sweeps/expectation.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "collectives/analysis/sweeps/plateau.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

using Figure = Expectation::Figure;
using Sweep = std::vector<const Result*>;

/// Returns the text after the '='.
std::string_view parse_subject(std::string_view text, std::string_view example,
                               Expectation& expectation) {
  const std::vector<std::string_view> sides = split(text, '=');
  const std::vector<std::string_view> names = split(sides.front(), '@');
  if (sides.size() != 2 || names.size() > 2 || names.front().empty() || names.back().empty() ||
      sides.back().empty()) {
    throw UsageError(
        "'{}' is not an expectation. Write COLLECTIVE@LAYOUT=FIGURE, as in all_reduce@node={}.",
        text, example);
  }
  expectation.rule = trim(text);
  expectation.collective = names.front();
  if (names.size() == 2) expectation.layout = lowercase(names.back());
  return sides.back();
}

bool has_unit(std::string_view figure) {
  return std::isalpha(static_cast<unsigned char>(figure.back())) != 0;
}

/// The results that have the expectation's figure, by layout, type and op.
auto sweeps_for(const Expectation& expectation, std::span<const Result> results) {
  std::map<std::array<std::optional<std::string>, 3>, Sweep> sweeps;
  for (const Result& result : results) {
    const bool has_figure = expectation.figure == Figure::latency_us
                                ? result.time_us.typical().has_value()
                                : result.busbw_gbytes_s.has_value();
    if (!has_figure || !matches(expectation, result.key)) continue;
    sweeps[{result.key.layout, result.key.dtype, result.key.op}].push_back(&result);
  }
  return sweeps;
}

/// In the unit of the rule.
std::optional<double> figure_of(const Expectation& expectation, const Result& result,
                                std::optional<double> busbw_gbytes_s,
                                std::optional<double> time_us) {
  if (expectation.figure == Figure::latency_us) return time_us;
  if (expectation.figure == Figure::busbw_gbytes_s) return busbw_gbytes_s;
  if (!busbw_gbytes_s || !result.ceiling_gbytes_s) return std::nullopt;
  return *busbw_gbytes_s / *result.ceiling_gbytes_s;
}

bool meets(const Expectation& expectation, std::optional<double> figure) {
  return figure && (expectation.figure == Figure::latency_us ? figure <= expectation.required
                                                             : figure >= expectation.required);
}

Peak best_of(const Expectation& expectation, const Sweep& sweep) {
  if (expectation.figure == Figure::share_of_ceiling) return find_peak(sweep);
  if (expectation.figure == Figure::busbw_gbytes_s) {
    return {std::ranges::max(sweep, {}, &Result::busbw_gbytes_s), true};
  }
  return {std::ranges::min(sweep, {}, [](const Result* one) { return one->time_us.typical(); }),
          true};
}

Evidence required_by(const Expectation& expectation) {
  constexpr std::array kNames{"expected_gbytes_s", "expected_share", "expected_us"};
  return {{"collective", expectation.collective},
          {"layout", expectation.layout},
          {kNames.at(static_cast<std::size_t>(expectation.figure)), expectation.required}};
}

Finding shortfall(const Expectation& expectation, const Peak& peak) {
  const Result& best = *peak.result;
  Evidence evidence = required_by(expectation);
  evidence["layout"] = best.key.layout;
  evidence.insert({{"dtype", best.key.dtype}, {"op", best.key.op}, {"size_bytes", best.key.bytes}});
  if (best.groups.size() > 1) {
    const auto slowest = std::ranges::max_element(best.groups, {}, &GroupResult::median_us);
    evidence.insert({{"slowest_group", slowest->index}, {"group_count", best.groups.size()}});
  }
  if (expectation.figure == Figure::latency_us) {
    evidence["measured_us"] = best.time_us.typical();
    return make_finding(Reason::above_expected_latency, evidence);
  }
  double expected_gbytes_s = expectation.required;
  if (expectation.figure == Figure::share_of_ceiling) {
    if (!best.ceiling_gbytes_s) return make_finding(Reason::expectation_lacks_ceiling, evidence);
    evidence["ceiling_share"] = share_of_ceiling(best);
    if (!peak.on_plateau) return make_finding(Reason::expectation_off_plateau, evidence);
    expected_gbytes_s *= *best.ceiling_gbytes_s;
  }
  evidence.insert({{"measured_gbytes_s", best.busbw_gbytes_s},
                   {"expected_gbytes_s", expected_gbytes_s},
                   {"shortfall_share", 1 - best.busbw_gbytes_s.value_or(0) / expected_gbytes_s}});
  return make_finding(Reason::below_expected_bandwidth, evidence);
}

/// If every group falls short, the rule or the settings are as likely at fault as the hosts.
std::vector<std::string> hosts_that_fall_short(const Report& report, const Expectation& expectation,
                                               const Result& best) {
  const auto layout = std::ranges::find(report.layouts, best.key.layout, &Layout::name);
  if (layout == report.layouts.end()) return {};
  std::vector<std::string> hosts;
  std::size_t good_size = 0;
  const auto is_good = [&](const GroupResult& group) {
    return meets(expectation, figure_of(expectation, best, group.busbw_gbytes_s, group.median_us));
  };
  for (const GroupResult& group : best.groups) {
    if (is_good(group)) good_size = std::size_t(group.size);
  }
  for (const GroupResult& group : best.groups) {
    const std::vector<int>& ranks = layout->groups.at(std::size_t(group.index));
    if (is_good(group) || ranks.size() != good_size) continue;
    const std::vector<std::string> own = hosts_of(report.ranks, ranks);
    if (own.size() == 1) append_once(hosts, own.front());
  }
  return hosts;
}

ExpectationResult outcome_of(const Expectation& expectation, const CaseKey& key,
                             std::optional<double> figure) {
  constexpr std::array kUnits{"GB/s", "%", "us"};
  const double scale = expectation.figure == Figure::share_of_ceiling ? 100 : 1;
  std::string subject = key.collective + (key.layout.empty() ? "" : "@" + key.layout);
  for (const auto& word : {key.op, key.dtype}) subject += word ? " " + *word : "";
  return {.rule = expectation.rule,
          .subject = std::move(subject),
          .unit = kUnits.at(static_cast<std::size_t>(expectation.figure)),
          .required = scale * expectation.required,
          .measured = figure ? std::optional(scale * *figure) : std::nullopt,
          .is_upper_limit = expectation.figure == Figure::latency_us,
          .met = meets(expectation, figure)};
}

void judge_sweep(Report& report, const Expectation& expectation, const Sweep& sweep) {
  const Peak peak = best_of(expectation, sweep);
  const Result& best = *peak.result;
  const auto figure = figure_of(expectation, best, best.busbw_gbytes_s, best.time_us.typical());
  report.expectations.push_back(outcome_of(expectation, best.key, figure));
  if (meets(expectation, figure)) return;
  Finding finding = shortfall(expectation, peak);
  finding.case_id = best.case_id;
  finding.subject = {SubjectType::test_case, best.case_id};
  if (peak.on_plateau) finding.hosts = hosts_that_fall_short(report, expectation, best);
  report.findings.push_back(std::move(finding));
}

}  // namespace

Expectation parse_expectation(std::string_view text) {
  // NVLS and SHARP can pass their estimated ceiling, but not by this much.
  constexpr double kHighestShare = 2;
  Expectation expectation;
  const std::string_view figure = parse_subject(text, "450", expectation);
  if (!figure.ends_with('%')) {
    expectation.required = has_unit(figure) ? parse_rate(figure) : parse_positive_number(figure);
    return expectation;
  }
  expectation.figure = Figure::share_of_ceiling;
  expectation.required = parse_percentage(figure);
  if (expectation.required > kHighestShare) {
    throw UsageError("{} of the ceiling cannot be reached. Use a share such as 90%.", figure);
  }
  return expectation;
}

Expectation parse_latency_expectation(std::string_view text) {
  Expectation expectation{.figure = Figure::latency_us};
  const std::string_view figure = parse_subject(text, "30us", expectation);
  if (!has_unit(figure)) throw UsageError("'{}' has no unit. Write it like 30us or 2ms.", figure);
  expectation.required = Microseconds(parse_duration(figure)).count();
  return expectation;
}

bool matches(const Expectation& expectation, const CaseKey& key) {
  return names_match(expectation.collective, key.collective) &&
         expectation.layout.value_or(key.layout) == key.layout;
}

void judge_expectations(Report& report, std::span<const Expectation> expectations,
                        std::span<const Result> results) {
  for (const Expectation& expectation : expectations) {
    const auto sweeps = sweeps_for(expectation, results);
    for (const auto& [key, sweep] : sweeps) judge_sweep(report, expectation, sweep);
    if (!sweeps.empty()) continue;
    const CaseKey key{.collective = expectation.collective,
                      .layout = expectation.layout.value_or("")};
    report.expectations.push_back(outcome_of(expectation, key, std::nullopt));
    report.findings.push_back(
        make_finding(Reason::expectation_not_measured, required_by(expectation)));
  }
}

}  // namespace collbench
