#include "collectives/analysis/hangs/dump_moments.hpp"

#include <algorithm>
#include <set>

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr double kLeastHangSeconds = 1;
constexpr double kLongestDumpSeconds = 120;

double seconds(std::int64_t nanoseconds) {
  return static_cast<double>(nanoseconds) * kSecondsPerNanosecond;
}

/// In the later half of the calls, as a job's start has long pauses.
double longest_pause_s(const Trace& trace) {
  std::int64_t longest_ns = 0;
  for (std::size_t i = trace.calls.size() / 2 + 1; i < trace.calls.size(); ++i) {
    longest_ns = std::max(longest_ns, trace.calls[i].issued_ns - trace.calls[i - 1].issued_ns);
  }
  return seconds(longest_ns);
}

void find_outdated(const JobCalls& job, DumpMoments& moments) {
  std::set<int> outdated;
  std::set<int> outdated_or_awaited;
  for (const Group& group : job.groups()) {
    if (group.has_sends || group.name.empty()) continue;
    std::int64_t surely_finished = 0;
    std::int64_t left = 0;
    for (const CallRef& ref : group.collectives) {
      const TracedCall& call = job.call(ref);
      if (call.state != CallState::finished || !synchronises(job.site(ref))) continue;
      (may_have_failed(job.trace(ref.rank), call) ? left : surely_finished) = ref.sequence;
    }
    for (const auto& [rank, issued] : group.issued) {
      if (issued < surely_finished) outdated.insert(rank);
      if (issued < left) outdated_or_awaited.insert(rank);
      moments.has_rank_behind |=
          !group.collectives.empty() && issued < group.collectives.back().sequence;
    }
  }
  moments.outdated.assign(outdated.begin(), outdated.end());
  moments.outdated_or_awaited.assign(outdated_or_awaited.begin(), outdated_or_awaited.end());
}

/// Medians, because some hosts' clocks may differ from the file server's.
void read_file_times(const JobCalls& job, DumpMoments& moments) {
  std::vector<double> quiets_s;
  std::vector<double> pauses_s;
  std::vector<double> timeouts_s;
  for (const int rank : job.ranks()) {
    const Trace& trace = job.trace(rank);
    if (!trace.written_ns || trace.calls.empty() || trace.calls.back().issued_ns < 0) continue;
    quiets_s.push_back(seconds(*trace.written_ns - trace.calls.back().issued_ns));
    pauses_s.push_back(longest_pause_s(trace));
    if (trace.timeout_ns) timeouts_s.push_back(seconds(*trace.timeout_ns));
  }
  if (quiets_s.empty()) return;
  const double quiet_s = upper_median(quiets_s);
  const double timeout_s = upper_median(timeouts_s.empty() ? std::vector{0.0} : timeouts_s);
  // The job would have ended by then, so the files are copies.
  if (quiet_s < -kLeastHangSeconds || quiet_s > timeout_s + kLongestDumpSeconds) return;
  moments.quiet_s = std::max(quiet_s, 0.0);
  moments.has_timed_out = timeout_s > 0 && quiet_s >= 0.95 * timeout_s;
  moments.is_fresh = quiet_s < std::max(kLeastHangSeconds, 2 * upper_median(pauses_s));
}

}  // namespace

DumpMoments dump_moments(const JobCalls& job) {
  DumpMoments moments;
  find_outdated(job, moments);
  read_file_times(job, moments);
  const auto active =
      std::ranges::count_if(job.ranks(), [&](int rank) { return job.trace(rank).was_active; });
  moments.were_most_active = 2 * active > std::ssize(job.ranks());
  return moments;
}

std::vector<int> ranks_with_old_calls(std::span<Trace* const> traces) {
  std::vector<int> ranks;
  std::vector<double> lasts_s;
  for (const Trace* trace : traces) {
    if (trace == nullptr || trace->calls.empty() || trace->calls.back().issued_ns < 0) continue;
    ranks.push_back(*trace->rank);
    lasts_s.push_back(seconds(trace->calls.back().issued_ns));
  }
  if (ranks.empty()) return {};
  const double usual_s = upper_median(lasts_s);
  std::vector<int> old;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (lasts_s[i] < usual_s - kLongestDumpSeconds) old.push_back(ranks[i]);
  }
  return old;
}

std::vector<int> inconsistent_ranks(const std::vector<int>& ranks, const JobCalls& job) {
  const std::set<int> candidates(ranks.begin(), ranks.end());
  std::set<int> inconsistent;
  for (const Group& group : job.groups()) {
    if (group.has_sends || group.name.empty()) continue;
    std::int64_t least_issued = INT64_MAX;
    for (const auto& [rank, issued] : group.issued) {
      if (!candidates.contains(rank)) least_issued = std::min(least_issued, issued);
    }
    std::int64_t most_finished = 0;
    for (const CallRef& ref : group.collectives) {
      const TracedCall& call = job.call(ref);
      if (call.state != CallState::finished || !synchronises(job.site(ref))) continue;
      if (may_have_failed(job.trace(ref.rank), call)) continue;
      if (!candidates.contains(ref.rank)) {
        most_finished = ref.sequence;
      } else if (ref.sequence > least_issued) {
        inconsistent.insert(ref.rank);
      }
    }
    for (const auto& [rank, issued] : group.issued) {
      if (candidates.contains(rank) && issued < most_finished) inconsistent.insert(rank);
    }
  }
  return {inconsistent.begin(), inconsistent.end()};
}

bool may_have_failed(const Trace& trace, const TracedCall& call) {
  return trace.backend == "gloo" && &call == &trace.calls.back();
}

}  // namespace collbench
