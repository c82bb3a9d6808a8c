#include "collectives/analysis/hangs/mismatches.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/analysis/hangs/repetition.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

/// What all members of a call must agree on. What is unknown is empty, and agrees with anything.
struct Arguments {
  std::string_view collective;
  std::string_view dtype;
  std::int64_t elements = TracedCall::kUnknown;

  bool agrees_with(const Arguments& other) const {
    const auto agree = [](std::string_view one, std::string_view another) {
      return one.empty() || another.empty() || one == another;
    };
    return agree(collective, other.collective) && agree(dtype, other.dtype) &&
           (elements < 0 || other.elements < 0 || elements == other.elements);
  }

  std::string text() const {
    if (elements < 0) return std::string(collective);
    const std::string noun = dtype.empty() ? "element" : fmt::format("{} element", dtype);
    return fmt::format("{} of {}", collective, counted(static_cast<std::size_t>(elements), noun));
  }
};

Arguments arguments_of(const JobCalls& job, const CallRef& ref) {
  const CallSite& site = job.site(ref);
  const TracedCall& call = job.call(ref);
  const std::string_view name = site.collective;
  if (name == "all_reduce" || name == "reduce" || name == "broadcast" || name == "all_gather" ||
      name == "reduce_scatter" || name == "gather") {
    // A log has one count for a whole batch, where a dump has the first part's.
    const bool is_comparable =
        job.trace(ref.rank).kind != TraceKind::log || name == "all_reduce" || name == "broadcast";
    return {name, site.dtype, is_comparable ? call.input_elements : TracedCall::kUnknown};
  }
  if (name == "scatter") return {name, {}, call.output_elements};
  return {name == "coalesced" ? std::string_view() : name};
}

/// The members that made the same call.
struct AgreeingRanks {
  Arguments arguments;
  CallRef first;
  std::vector<int> ranks;
};

std::vector<AgreeingRanks> sides_of(const JobCalls& job, std::span<const CallRef> parts) {
  constexpr std::size_t kMostSides = 8;  // the last one takes all further variants
  std::vector<AgreeingRanks> sides;
  for (const CallRef& part : parts) {
    const Arguments arguments = arguments_of(job, part);
    if (arguments.collective.empty()) continue;
    auto side = std::ranges::find_if(
        sides, [&](const AgreeingRanks& known) { return known.arguments.agrees_with(arguments); });
    if (side == sides.end()) {
      if (sides.size() < kMostSides) sides.push_back({arguments, part});
      side = sides.end() - 1;
    }
    side->ranks.push_back(part.rank);
  }
  return sides;
}

/// The largest side is right. In a tie, the side that repeats its earlier calls is right.
Finding mismatch_finding(const JobCalls& job, const Group& group,
                         std::vector<AgreeingRanks> sides) {
  std::ranges::stable_sort(sides, std::greater(),
                           [](const AgreeingRanks& one) { return one.ranks.size(); });
  bool is_decided = sides[0].ranks.size() > sides[1].ranks.size();
  if (!is_decided) {
    std::vector<std::size_t> repeated;
    repeated.reserve(sides.size());
    for (const AgreeingRanks& side : sides) {
      repeated.push_back(repeated_calls(job.trace(side.first.rank), side.first.index));
    }
    is_decided = pattern_breakers(repeated).size() + 1 == sides.size();
    const auto right = std::ranges::max_element(repeated) - repeated.begin();
    if (is_decided) std::iter_swap(sides.begin(), sides.begin() + right);
  }
  std::vector<int> suspects;
  for (const AgreeingRanks& side : std::span(sides).subspan(is_decided ? 1 : 0)) {
    append(suspects, side.ranks);
  }
  std::ranges::sort(suspects);
  const auto source = [&](const AgreeingRanks& side) {
    return unless_empty(job.site(side.first).source);
  };
  return make_finding(Reason::calls_differ,
                      {{"group", group.label()},
                       {"sequence", sides[0].first.sequence},
                       {"is_decided", is_decided},
                       {"calling_ranks", sides[1].ranks},
                       {"call", sides[1].arguments.text()},
                       {"source", source(sides[1])},
                       {"other_ranks", sides[0].ranks},
                       {"other_call", sides[0].arguments.text()},
                       {"other_source", source(sides[0])},
                       {"has_more_variants", sides.size() > 2}},
                      std::move(suspects));
}

}  // namespace

Mismatches find_mismatches(const JobCalls& job) {
  const auto is_unfinished = [&](const CallRef& ref) {
    return job.call(ref).state != CallState::finished;
  };
  const auto is_last = [&](const CallRef& ref) {
    return ref.index + 1 == job.trace(ref.rank).calls.size();
  };
  Mismatches mismatches;
  for (const Group& group : job.groups()) {
    if (group.name.empty()) continue;
    for (const std::span<const CallRef> parts : group.matched()) {
      // Some versions let sends shift the numbers of a group's collectives.
      if (group.has_sends && !std::ranges::all_of(parts, is_unfinished)) continue;
      std::vector<AgreeingRanks> sides = sides_of(job, parts);
      if (sides.size() < 2) continue;
      mismatches.findings.push_back(mismatch_finding(job, group, std::move(sides)));
      mismatches.explain_stop |= std::ranges::any_of(parts, is_last) ||
                                 std::ranges::any_of(group.collectives, is_unfinished);
      break;
    }
  }
  return mismatches;
}

}  // namespace collbench
