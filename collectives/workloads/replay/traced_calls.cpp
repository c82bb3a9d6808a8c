#include "collectives/workloads/replay/traced_calls.hpp"

#include <algorithm>
#include <numeric>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/replay/call_order.hpp"
#include "collectives/workloads/replay/script.hpp"

namespace collbench {
namespace {

constexpr const char* kIncomplete = "some group members did not record them";

bool holds(const TimeSpan& span, const TracedCall& call) {
  return span.begin_ns <= call.issued_ns && call.issued_ns < span.end_ns;
}

/// Of the profiler's steps that have the usual number of calls, the one of median length.
std::optional<std::size_t> typical_profiler_step(const JobCalls& job) {
  const Trace& trace = job.trace(job.ranks().front());
  std::size_t steps = trace.steps.size();
  for (const int rank : job.ranks()) steps = std::min(steps, job.trace(rank).steps.size());
  std::vector<std::tuple<std::ptrdiff_t, std::int64_t, std::size_t>> with_calls;
  for (std::size_t step = 0; step < steps; ++step) {
    const TimeSpan span = trace.steps[step];
    const auto calls =
        std::ranges::count_if(trace.calls, [&](auto& call) { return holds(span, call); });
    if (calls > 0) with_calls.emplace_back(calls, span.end_ns - span.begin_ns, step);
  }
  if (with_calls.empty()) return std::nullopt;
  std::ranges::sort(with_calls);
  return std::get<2>(with_calls[with_calls.size() / 2]);
}

struct Period {
  std::size_t first = 0;
  std::size_t length = 0;
};

/// One round from the middle of the longest stretch that repeats, if that is most of the calls.
std::optional<Period> period_of(const std::vector<std::uint64_t>& calls) {
  constexpr std::size_t kMostSearched = 20'000;
  const std::size_t begin = calls.size() - std::min(calls.size(), kMostSearched);
  std::optional<Period> best;
  std::size_t longest = (calls.size() - begin) / 2;
  for (std::size_t length = 1; begin + 2 * length <= calls.size(); ++length) {
    for (std::size_t at = begin, run = 0; at + length < calls.size(); ++at) {
      run = calls[at] == calls[at + length] ? run + 1 : 0;
      if (run < length || run + length <= longest) continue;
      longest = run + length;
      best = Period{at + 1 - run + run / length / 2 * length, length};
    }
  }
  return best;
}

bool has_size(const CallSite& site, const TracedCall& call) {
  return site.collective == "barrier" || (call.input_elements >= 0 && !site.dtype.empty());
}

class Matcher {
 public:
  explicit Matcher(const JobCalls& job) : job_(job), marked_step_(typical_profiler_step(job)) {}

  TracedStep step() && {
    for (const int rank : job_.ranks()) add_rank(rank);
    keep_calls([&](const MatchedCall& call) { return is_complete(call); });
    if (step_.calls.empty()) {
      throw UsageError(
          "the files contain no communication call with a known size. Profile with "
          "record_shapes=True, or use flight recorder dumps.");
    }
    set_levels();
    is_dump() ? keep_one_period() : keep_profiled();
    for (const auto& [why, by_rank] : left_out_) {
      const std::size_t most =
          std::ranges::max_element(by_rank, {}, [](const auto& one) { return one.second; })->second;
      assume(fmt::format("Skipped up to {} per rank, because {}.", counted(most, "call"), why));
    }
    if (guessed_types_) assume("A data type that collbench does not support is replayed as bytes.");
    return std::move(step_);
  }

 private:
  bool is_dump() const { return job_.trace(job_.ranks().front()).kind != TraceKind::profiler; }
  void assume(std::string text) { step_.assumptions.push_back(std::move(text)); }

  const std::vector<int>& members(const Group& group) {
    const auto [known, is_new] = members_.try_emplace(&group);
    if (is_new) known->second = members_of(job_, group);
    return known->second;
  }

  std::optional<Case> leave_out(int rank, const std::string& why) {
    ++left_out_[why][rank];
    return std::nullopt;
  }

  std::optional<Case> case_of(int rank, const TracedCall& call, const std::vector<int>& group) {
    const CallSite& site = job_.trace(rank).site_of(call);
    const std::string name = site.is_point_to_point() ? "send" : site.collective;
    if (name == "barrier") return replayed_case(name, DataType::uint8, 0);
    if (name != "send" && find_named(all_collectives(), name) == nullptr) {
      return leave_out(rank, fmt::format("'{}' is not known", name));
    }
    // Another member's record may have the size, as the root's does in a scatter.
    auto elements =
        has_size(site, call) ? double(std::max(call.input_elements, call.output_elements)) : 0;
    if ((name == "all_gather" || name == "gather") && call.output_elements <= call.input_elements) {
      elements *= double(group.size());
    }
    const DataTypeInfo* type = find_named(kDataTypes, site.dtype);
    guessed_types_ |= type == nullptr && !site.dtype.empty();
    const bool is_short = site.dtype.starts_with("short") || site.dtype == "int16";
    const std::size_t element_bytes = type != nullptr ? type->bytes : is_short ? 2 : 1;
    Case what = replayed_case(name, type != nullptr ? type->value : DataType::uint8,
                              std::uint64_t(std::min(elements, 0x1p56)) * element_bytes);
    if (name != "send") return what;
    const auto own = int(std::ranges::find(group, rank) - group.begin());
    if (!site.peer || *site.peer == own || *site.peer >= std::ssize(group)) {
      return leave_out(rank, "the file does not name the peer");
    }
    what.root = site.collective == "send" ? own : *site.peer;
    what.receiver = site.collective == "send" ? *site.peer : own;
    return what;
  }

  /// Calls are counted from the last one back, as the dumps' rings begin at different calls.
  void add_rank(int rank) {
    const Trace& trace = job_.trace(rank);
    std::map<Identity, std::size_t> seen;
    std::vector<std::size_t>& own = step_.calls_by_rank[rank];
    for (auto call = trace.calls.rbegin(); call != trace.calls.rend(); ++call) {
      if (marked_step_ && !holds(trace.steps[*marked_step_], *call)) continue;
      const Group& group = job_.group_of(rank, *call);
      if (members(group).size() < 2) continue;
      const std::optional<Case> what = case_of(rank, *call, members(group));
      if (!what) continue;
      const bool is_numbered = is_dump() && !what->collective->takes(kOneWay);
      const Identity identity{&group, is_numbered ? nullptr : what->collective, what->root,
                              what->receiver, is_numbered ? call->sequence : 0};
      const auto [found, is_new] =
          places_.try_emplace({identity, seen[identity]++}, step_.calls.size());
      if (is_new) step_.calls.push_back({&group, *what});
      join(step_.calls[found->second], rank, *call, *what);
      own.push_back(found->second);
    }
    std::ranges::reverse(own);
  }

  void join(MatchedCall& matched, int rank, const TracedCall& call, const Case& what) const {
    const std::string_view name = what.collective->name;
    const bool has_one_size = name == "all_reduce" || name == "reduce_scatter";
    const bool differs = what.collective != matched.what.collective ||
                         (has_one_size && what.bytes != matched.what.bytes);
    if (differs && is_dump()) {
      throw UsageError(
          "the job would deadlock: ranks {} and {} disagree on call {} of group {}. Pass its files "
          "to 'collbench postmortem'.",
          matched.records.begin()->first, rank, call.sequence, matched.group->label());
    }
    if (what.bytes > matched.what.bytes) matched.what = what;
    matched.records[rank] = &call;
  }

  bool is_complete(const MatchedCall& call) {
    const std::vector<int>& group = members(*call.group);
    const auto is_traced = [&](int rank) { return job_.has(rank); };
    const auto expected =
        call.what.collective->takes(kOneWay)
            ? std::ranges::count_if(std::array{group[std::size_t(call.what.root)],
                                               group[std::size_t(call.what.receiver)]},
                                    is_traced)
            : std::ranges::count_if(group, is_traced);
    const bool is_sized = std::ranges::any_of(call.records, [&](const auto& record) {
      return has_size(job_.trace(record.first).site_of(*record.second), *record.second);
    });
    if (is_sized && std::ssize(call.records) == expected) return true;
    leave_out(call.records.begin()->first,
              is_sized ? kIncomplete : "the files do not state the size");
    return false;
  }

  void keep_calls(const auto& is_kept) {
    std::vector<std::size_t> places(step_.calls.size(), SIZE_MAX);
    std::vector<MatchedCall> kept;
    for (std::size_t call = 0; call < step_.calls.size(); ++call) {
      if (!is_kept(step_.calls[call])) continue;
      places[call] = kept.size();
      kept.push_back(std::move(step_.calls[call]));
    }
    step_.calls = std::move(kept);
    for (auto& [rank, calls] : step_.calls_by_rank) {
      for (std::size_t& call : calls) call = places[call];
      std::erase(calls, SIZE_MAX);
    }
  }

  /// A job starts several transfers at once, in an order of each rank's own. And a profiled step
  /// has ended, in whatever order its threads began their calls.
  void set_levels() {
    std::vector<std::vector<std::size_t>> lists;
    lists.reserve(step_.calls_by_rank.size());
    for (const auto& [rank, calls] : step_.calls_by_rank) lists.push_back(calls);
    std::vector<bool> may_go_early;
    may_go_early.reserve(step_.calls.size());
    for (const MatchedCall& call : step_.calls) {
      may_go_early.push_back(!is_dump() || call.what.collective->takes(kOneWay));
    }
    const CallOrder order = order_calls(lists, may_go_early);
    std::vector<std::string> waits;
    waits.reserve(order.deadlock.size());
    for (const auto [place, call] : order.deadlock) {
      waits.push_back(fmt::format("rank {} waits in {} of group {}", job_.ranks()[place],
                                  step_.calls[call].what.collective->name,
                                  step_.calls[call].group->label()));
    }
    if (!waits.empty()) {
      throw UsageError(
          "the job would deadlock, because its ranks order their calls differently: {}. Pass only "
          "one rank's file to replay that rank's order.",
          some_of(waits, 3));
    }
    for (std::size_t call = 0; call < step_.calls.size(); ++call) {
      step_.calls[call].level = order.levels[call];
    }
  }

  /// From the first call that is kept to the last; with `from_level`, from the end of the one
  /// before.
  void set_spans(std::size_t from_level, std::size_t to_level) {
    for (const auto& [rank, calls] : step_.calls_by_rank) {
      std::optional<TimeSpan> whole;
      for (const std::size_t index : calls) {
        const MatchedCall& call = step_.calls[index];
        const TracedCall& record = *call.records.at(rank);
        if (call.level >= to_level || record.issued_ns < 0) continue;
        const TimeSpan span =
            span_of(record).value_or(TimeSpan{record.issued_ns, record.issued_ns});
        if (!whole) whole = span;
        whole->end_ns = std::max(whole->end_ns, span.end_ns);
        if (call.level < from_level) whole->begin_ns = whole->end_ns;
      }
      if (whole) step_.span_by_rank[rank] = *whole;
    }
  }

  void keep_profiled() {
    if (!marked_step_) {
      assume("The trace has no step markers, so all its calls count as one step.");
      return set_spans(0, SIZE_MAX);
    }
    for (const int rank : job_.ranks()) {
      step_.span_by_rank[rank] = job_.trace(rank).steps[*marked_step_];
    }
    assume(fmt::format("Of {} in the trace, a typical one is replayed.",
                       counted(job_.trace(job_.ranks().front()).steps.size(), "step")));
  }

  void keep_one_period() {
    const auto busiest = std::ranges::max_element(
        step_.calls_by_rank, {}, [](const auto& entry) { return entry.second.size(); });
    const std::vector<std::size_t>& calls = busiest->second;
    std::vector<std::uint64_t> signatures;
    signatures.reserve(calls.size());
    for (const std::size_t call : calls) {
      signatures.push_back(mix(step_.calls[call].signature(), step_.calls[call].group->name));
    }
    const std::optional<Period> period = period_of(signatures);
    if (!period) {
      assume(
          "Dumps have no step markers, and these calls do not repeat. All of them count as one "
          "step.");
      // When a call was issued says little about one step, as the host runs ahead of the GPU.
      if (span_of(*step_.calls.front().records.begin()->second)) set_spans(0, SIZE_MAX);
      return;
    }
    assume(fmt::format(
        "Dumps have no step markers. The calls repeat after {}, which counts as one step.",
        counted(period->length, "call")));
    const std::size_t from = step_.calls[calls[period->first]].level;
    const std::size_t to = step_.calls[calls[period->first + period->length]].level;
    left_out_.erase(kIncomplete);  // at both ends of a dump, and not in this step
    set_spans(from, to);
    keep_calls([&](const MatchedCall& call) { return from <= call.level && call.level < to; });
  }

  using Identity = std::tuple<const Group*, const Collective*, int, int, std::int64_t>;

  const JobCalls& job_;
  std::optional<std::size_t> marked_step_;
  std::map<const Group*, std::vector<int>> members_;
  std::map<std::pair<Identity, std::size_t>, std::size_t> places_;
  std::map<std::string, std::map<int, std::size_t>> left_out_;  // by reason and rank
  bool guessed_types_ = false;
  TracedStep step_;
};

}  // namespace

std::uint64_t MatchedCall::signature() const {
  // Tokens are routed anew in every step.
  const std::uint64_t bytes = what.collective->name == "all_to_all" ? 0 : what.bytes;
  const std::uint64_t ends = mix(std::uint64_t(what.root), std::uint64_t(what.receiver));
  return mix(mix(mix(ends, bytes), what.collective->name), name_of(what.type));
}

std::vector<int> members_of(const JobCalls& job, const Group& group) {
  if (group.are_members_listed) return group.members;
  if (group.name.empty()) {
    std::vector<int> all(static_cast<std::size_t>(job.world_size()));
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  if (std::ssize(job.ranks()) == job.world_size() && job.world_size() > 1) return group.members;
  throw UsageError("the files do not list the members of group {}. Pass the files of all ranks.",
                   group.label());
}

std::optional<TimeSpan> span_of(const TracedCall& call) {
  const std::int64_t start_ns = call.started_ns >= 0 ? call.started_ns : call.issued_ns;
  if (start_ns < 0 || call.duration_ns < 0) return std::nullopt;
  return TimeSpan{start_ns, start_ns + call.duration_ns};
}

TracedStep typical_step(const JobCalls& job) { return Matcher(job).step(); }

}  // namespace collbench
