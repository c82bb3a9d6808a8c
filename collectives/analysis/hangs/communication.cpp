#include "collectives/analysis/hangs/communication.hpp"

#include <algorithm>
#include <tuple>

#include "collectives/core/data_type.hpp"

namespace collbench {
namespace {

struct Totals {
  std::uint64_t calls = 0;
  double bytes = 0;
  double time_ns = 0;
  // Of the calls whose size and time are both known.
  double timed_bytes = 0;
  double transfer_ns = 0;
};

/// Of the call's largest buffer, as in `run`.
std::optional<double> bytes_moved(const CallSite& site, const TracedCall& call,
                                  std::optional<int> group_size) {
  const DataTypeInfo* dtype = find_named(kDataTypes, site.dtype);
  if (dtype == nullptr || call.input_elements < 0) return std::nullopt;
  auto elements = static_cast<double>(std::max(call.input_elements, call.output_elements));
  if (site.collective == "all_gather" && call.output_elements < 0) {
    if (!group_size) return std::nullopt;
    elements *= *group_size;
  }
  return elements * static_cast<double>(dtype->bytes);
}

/// The shortest time of any member, which leaves out waiting for the last one.
std::map<std::pair<const Group*, std::int64_t>, std::int64_t> transfer_times_ns(
    const JobCalls& job) {
  std::map<std::pair<const Group*, std::int64_t>, std::int64_t> times;
  for (const Group& group : job.groups()) {
    if (group.name.empty()) continue;
    for (const CallRef& ref : group.collectives) {
      const std::int64_t duration_ns = job.call(ref).duration_ns;
      if (duration_ns < 0 || !synchronises(job.site(ref))) continue;
      std::int64_t& least = times.try_emplace({&group, ref.sequence}, duration_ns).first->second;
      least = std::min(least, duration_ns);
    }
  }
  return times;
}

std::vector<CollectiveUse> uses_of(const JobCalls& job) {
  using Key = std::tuple<std::string, std::string, std::optional<int>>;
  const auto transfers_ns = transfer_times_ns(job);
  std::map<Key, std::map<int, Totals>> totals;
  for (const int rank : job.ranks()) {
    for (const TracedCall& call : job.trace(rank).calls) {
      const CallSite& site = job.trace(rank).site_of(call);
      const Group& group = job.group_of(rank, call);
      std::optional<int> size;
      if (group.are_members_listed) size = static_cast<int>(group.members.size());
      Totals& own = totals[{site.collective, group.description, size}][rank];
      const std::optional<double> bytes = bytes_moved(site, call, size);
      ++own.calls;
      own.bytes += bytes.value_or(0);
      if (call.duration_ns <= 0) continue;
      own.time_ns += static_cast<double>(call.duration_ns);
      if (!bytes) continue;
      const auto transfer = transfers_ns.find({&group, call.sequence});
      const bool is_matched = transfer != transfers_ns.end() && synchronises(site);
      own.timed_bytes += *bytes;
      own.transfer_ns += static_cast<double>(is_matched ? transfer->second : call.duration_ns);
    }
  }

  std::vector<CollectiveUse> uses;
  for (const auto& [key, by_rank] : totals) {
    Totals busiest;
    Totals all;
    for (const auto& [rank, own] : by_rank) {
      if (own.calls > busiest.calls) busiest = own;
      all.timed_bytes += own.timed_bytes;
      all.transfer_ns += own.transfer_ns;
    }
    CollectiveUse use{std::get<0>(key), std::get<1>(key), std::get<2>(key), busiest.calls};
    if (busiest.bytes > 0) use.bytes = static_cast<std::uint64_t>(std::min(busiest.bytes, 0x1p63));
    if (busiest.time_ns > 0) use.time_us = busiest.time_ns * kMicrosecondsPerNanosecond;
    if (all.timed_bytes > 0 && all.transfer_ns > 0) {
      use.algbw_gbytes_s = all.timed_bytes / all.transfer_ns;
    }
    uses.push_back(std::move(use));
  }
  std::ranges::stable_sort(uses, std::greater(), &CollectiveUse::time_us);
  return uses;
}

double length_us(const std::vector<TimeSpan>& spans) {
  double total_ns = 0;
  for (const TimeSpan& span : spans) total_ns += static_cast<double>(span.end_ns - span.begin_ns);
  return total_ns * kMicrosecondsPerNanosecond;
}

}  // namespace

void measure_communication(const JobCalls& job, Postmortem& postmortem) {
  postmortem.collectives = uses_of(job);
  double traced_us = 0;
  double communication_us = 0;
  double exposed_us = 0;
  for (const int rank : job.ranks()) {
    const Trace& trace = job.trace(rank);
    std::vector<TimeSpan> spans;
    for (const TracedCall& call : trace.calls) {
      if (call.started_ns >= 0) {
        spans.push_back({call.started_ns, call.started_ns + call.duration_ns});
      }
    }
    spans = merged(std::move(spans));
    communication_us += length_us(spans);
    spans.insert(spans.end(), trace.compute.begin(), trace.compute.end());
    spans = merged(std::move(spans));
    exposed_us += length_us(spans) - length_us(trace.compute);
    spans.insert(spans.end(), trace.steps.begin(), trace.steps.end());
    spans = merged(std::move(spans));
    if (!spans.empty()) traced_us += length_us({{spans.front().begin_ns, spans.back().end_ns}});
  }
  if (communication_us == 0) return;
  const auto ranks = static_cast<double>(job.ranks().size());
  postmortem.traced_us = traced_us / ranks;
  postmortem.communication_us = communication_us / ranks;
  postmortem.exposed_us = exposed_us / ranks;
}

}  // namespace collbench
