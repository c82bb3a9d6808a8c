#include "collectives/analysis/hangs/call_waits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kClockDrift = 50e-6;  // of a clock that nothing corrects

/// Whether these parts are of one call, and tell who was last.
bool shows_last_member(const JobCalls& job, std::span<const CallRef> parts) {
  const CallSite& first = job.site(parts.front());
  return parts.size() > 1 && synchronises(first) &&
         std::ranges::all_of(parts, [&](const CallRef& part) {
           return job.site(part).collective == first.collective;
         });
}

/// How long the call lasted on this rank, or a negative number.
std::int64_t length_ns(const Trace& trace, std::size_t index, WaitMeasure measure) {
  const TracedCall& call = trace.calls[index];
  if (call.state != CallState::finished) return TracedCall::kUnknown;
  if (measure == WaitMeasure::duration) return call.duration_ns;
  if (call.issued_ns < 0) return TracedCall::kUnknown;
  if (measure == WaitMeasure::seen_done) return call.seen_done_ns - call.issued_ns;
  const bool is_last = index + 1 == trace.calls.size();
  return is_last ? TracedCall::kUnknown : trace.calls[index + 1].issued_ns - call.issued_ns;
}

/// Empty if any is unknown.
std::vector<double> lengths_s(const JobCalls& job, std::span<const CallRef> parts,
                              WaitMeasure measure) {
  std::vector<double> lengths;
  lengths.reserve(parts.size());
  for (const CallRef& part : parts) {
    const std::int64_t length = length_ns(job.trace(part.rank), part.index, measure);
    if (length < 0) return {};
    lengths.push_back(static_cast<double>(length) * kSecondsPerNanosecond);
  }
  return lengths;
}

/// A moment on each rank's clock, which is the same moment to within `slack_s`.
struct Alignment {
  std::vector<std::int64_t> moments_ns;
  double slack_s = 0;
};

/// How far apart the members may really have issued their calls after this one.
double spread_after_s(const JobCalls& job, std::span<const CallRef> parts) {
  constexpr std::int64_t kCallsOfSetUp = 4;
  const std::vector<double> lengths = lengths_s(job, parts, WaitMeasure::next_call);
  if (lengths.empty()) return kNever;
  // Each left the call between issuing it and issuing the next.
  const double spread_s = std::ranges::max(lengths);
  if (parts.front().sequence > kCallsOfSetUp || parts.size() < 3) return spread_s;
  // Clocks that agree just after a job's first calls do not do so by chance.
  const auto [first, last] = std::ranges::minmax(parts, {}, [&](const CallRef& part) {
    return job.trace(part.rank).calls[part.index + 1].issued_ns;
  });
  const std::int64_t apart_ns = job.trace(last.rank).calls[last.index + 1].issued_ns -
                                job.trace(first.rank).calls[first.index + 1].issued_ns;
  return std::min(spread_s, static_cast<double>(apart_ns) * kSecondsPerNanosecond);
}

/// Aligns at the collective of all ranks that gives the least slack. With only two ranks, calls
/// that do not block could make either look late.
std::optional<Alignment> align_clocks(const JobCalls& job) {
  std::span<const CallRef> quickest;
  double slack_s = kNever;
  for (const Group& group : job.groups()) {
    for (const std::span<const CallRef> parts : group.matched()) {
      if (parts.size() < job.ranks().size() || !shows_last_member(job, parts)) continue;
      if (parts.size() < 3 && job.site(parts.front()).collective != "barrier") continue;
      const double spread_s = spread_after_s(job, parts);
      if (spread_s >= slack_s) continue;
      slack_s = spread_s;
      quickest = parts;
    }
  }
  if (quickest.empty()) return std::nullopt;
  Alignment alignment{std::vector<std::int64_t>(static_cast<std::size_t>(job.world_size())),
                      slack_s};
  for (const CallRef& part : quickest) {
    alignment.moments_ns[static_cast<std::size_t>(part.rank)] =
        job.trace(part.rank).calls[part.index + 1].issued_ns;
  }
  return alignment;
}

/// The clocks as they are, unless by them a rank left a collective before another began it.
std::optional<Alignment> trust_clocks(const JobCalls& job) {
  std::int64_t start_ns = TracedCall::kUnknown;
  for (const Group& group : job.groups()) {
    for (const std::span<const CallRef> parts : group.matched()) {
      if (!shows_last_member(job, parts)) continue;
      std::int64_t last_in_ns = 0;
      std::int64_t first_out_ns = INT64_MAX;
      for (const CallRef& part : parts) {
        const std::vector<TracedCall>& calls = job.trace(part.rank).calls;
        last_in_ns = std::max(last_in_ns, calls[part.index].issued_ns);
        if (part.index + 1 == calls.size()) continue;
        first_out_ns = std::min(first_out_ns, calls[part.index + 1].issued_ns);
      }
      if (first_out_ns < last_in_ns) return std::nullopt;
      start_ns = last_in_ns;
    }
  }
  return Alignment{std::vector(static_cast<std::size_t>(job.world_size()), start_ns)};
}

/// How long before the last member each surely arrived.
std::vector<double> leads_s(const JobCalls& job, std::span<const CallRef> parts,
                            const Alignment& alignment) {
  std::vector<double> times;
  times.reserve(parts.size());
  for (const CallRef& part : parts) {
    const std::int64_t moment_ns = alignment.moments_ns[static_cast<std::size_t>(part.rank)];
    times.push_back(static_cast<double>(job.call(part).issued_ns - moment_ns) *
                    kSecondsPerNanosecond);
  }
  const double last_s = std::ranges::max(times);
  const double slack_s = alignment.slack_s + kClockDrift * std::abs(last_s);
  for (double& time : times) time = std::max(0.0, last_s - time - slack_s);
  return times;
}

/// A rank that is in two calls at once waits only once.
void count_overlaps_once(const Trace& trace, WaitMeasure measure, std::vector<float>& waits) {
  double covered_s = -kNever;
  for (std::size_t i = 0; i < waits.size(); ++i) {
    const TracedCall& call = trace.calls[i];
    const std::int64_t begin_ns =
        measure == WaitMeasure::duration ? call.started_ns : call.issued_ns;
    if (begin_ns < 0 || waits[i] == 0) continue;
    const double end_s =
        static_cast<double>(begin_ns - trace.calls.front().issued_ns) * kSecondsPerNanosecond +
        waits[i];
    waits[i] = static_cast<float>(std::clamp<double>(end_s - covered_s, 0, waits[i]));
    covered_s = std::max(covered_s, end_s);
  }
}

}  // namespace

CallWaits measure_waits(const JobCalls& job, WaitMeasure measure) {
  std::optional<Alignment> alignment;
  if (measure == WaitMeasure::aligned_arrival || measure == WaitMeasure::arrival) {
    alignment = measure == WaitMeasure::arrival ? trust_clocks(job) : align_clocks(job);
    if (!alignment) return {};
  }
  CallWaits waits(static_cast<std::size_t>(job.world_size()));
  const auto of_rank = [&](int rank) -> auto& { return waits[static_cast<std::size_t>(rank)]; };
  for (const int rank : job.ranks()) of_rank(rank).resize(job.trace(rank).calls.size());

  bool is_measured = false;
  for (const Group& group : job.groups()) {
    for (const std::span<const CallRef> parts : group.matched()) {
      if (!shows_last_member(job, parts)) continue;
      const std::vector<double> lengths =
          alignment ? leads_s(job, parts, *alignment) : lengths_s(job, parts, measure);
      if (lengths.empty()) continue;
      is_measured = true;
      const double least_s = std::ranges::min(lengths);
      // What a few ranks take beyond the rest before their next call is their own work.
      const double most_s = measure == WaitMeasure::next_call ? upper_median(lengths) : kNever;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        of_rank(parts[i].rank)[parts[i].index] =
            static_cast<float>(std::min(lengths[i], most_s) - least_s);
      }
    }
  }
  if (!is_measured) return {};
  for (const int rank : job.ranks()) {
    const Trace& trace = job.trace(rank);
    // A stage of a pipeline that waits for the one before is late through no fault of its own.
    for (std::size_t i = 0; i < trace.calls.size(); ++i) {
      if (!trace.site_of(trace.calls[i]).is_point_to_point()) continue;
      if (trace.calls[i].batch != i) continue;
      const auto length =
          static_cast<double>(std::max<std::int64_t>(length_ns(trace, i, measure), 0));
      of_rank(rank)[i] = static_cast<float>(length * kSecondsPerNanosecond);
    }
    count_overlaps_once(trace, measure, of_rank(rank));
  }
  return waits;
}

}  // namespace collbench
