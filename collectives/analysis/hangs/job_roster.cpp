#include "collectives/analysis/hangs/job_roster.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <tuple>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

int least_world_size(const Trace& trace) {
  int least = std::max(trace.least_world_size, *trace.rank + 1);
  for (const TracedGroup& group : trace.groups) {
    if (!group.members.empty()) least = std::max(least, std::ranges::max(group.members) + 1);
  }
  return least;
}

/// Gloo's dumps list no members, so the highest rank could go missing unseen. But they give the
/// size of one group, and the output of an all_gather has a part for each member.
int ranks_implied_by_gloo(const JobFiles& files) {
  std::set<int> seen;
  std::map<std::string_view, std::pair<std::size_t, std::set<int>>> groups;
  std::int64_t gathered = 0;
  for (const Trace& trace : files.traces) {
    if (trace.backend != "gloo" || trace.kind != TraceKind::flight_recorder) continue;
    seen.insert(*trace.rank);
    for (const TracedGroup& group : trace.groups) {
      auto& [size, members] = groups[group.name];
      size = std::max(size, group.likely_size);
      if (group.issued > 1) members.insert(*trace.rank);
    }
    for (const TracedCall& call : trace.calls) {
      if (call.input_elements <= 0 || trace.site_of(call).collective != "all_gather") continue;
      gathered = std::max(gathered, call.output_elements / call.input_elements);
    }
  }
  std::size_t implied = seen.size();
  for (const auto& [name, group] : groups) {
    const auto& [size, members] = group;
    // A much larger size is that of some later group, which was never used.
    if (size == members.size() + 1 && !members.empty()) ++implied;
  }
  return static_cast<int>(
      std::min<std::int64_t>(std::max(gathered, static_cast<std::int64_t>(implied)), kMostRanks));
}

std::int64_t last_time_ns(const Trace& trace) {
  return trace.calls.empty() ? TracedCall::kUnknown : trace.calls.back().issued_ns;
}

/// Dumps of one process hold the same calls, or the later one's numbers have gone on.
bool continues(const Trace& later, const Trace& earlier) {
  if (earlier.calls.empty() || later.backend != earlier.backend) return true;
  const TracedCall& last = earlier.calls.back();
  const auto is_last = [&](const TracedCall& call) { return call.issued_ns == last.issued_ns; };
  const auto first = std::ranges::find_if(later.calls, [&](const TracedCall& call) {
    return later.group_of(call).name == earlier.group_of(last).name;
  });
  return std::ranges::any_of(later.calls, is_last) ||
         (first != later.calls.end() && first->sequence > last.sequence &&
          std::filesystem::path(later.file).parent_path() ==
              std::filesystem::path(earlier.file).parent_path());
}

}  // namespace

int world_size_of(const JobFiles& files) {
  int least = files.damaged_dumps.empty() ? 0 : files.damaged_dumps.rbegin()->first + 1;
  std::optional<int> stated = files.world_size;
  for (const Trace& trace : files.traces) {
    least = std::max({least, least_world_size(trace), trace.world_size.value_or(0)});
    if (!stated) stated = trace.world_size;
    for (const TracedGroup& group : trace.groups) {
      if (!stated && group.name == "0" && !group.members.empty()) stated = group.members.size();
    }
  }
  for (const JobLog& log : files.logs) {
    least = std::max(least, log.least_world_size);
    for (const Trace& trace : log.ranks) least = std::max(least, least_world_size(trace));
    for (const CommunicatorMember& member : log.members) least = std::max(least, member.size);
  }
  if (stated && *stated < least) {
    throw UsageError(
        "the job has {} ranks, but some files are from a job with at least {}. Use the files of "
        "one job only{}.",
        *stated, least, files.world_size ? ", or correct --ranks" : "");
  }
  return stated.value_or(std::max(least, ranks_implied_by_gloo(files)));
}

std::vector<RankInfo> roster_of(const JobFiles& files, int world_size) {
  std::map<int, std::string> hosts;
  for (const JobLog& log : files.logs) {
    for (const CommunicatorMember& member : log.members) {
      if (member.size == world_size) hosts[member.rank] = member.host;
    }
  }
  // NCCL's short host names come first, as they are the ones that Slurm knows.
  for (const JobLog& log : files.logs) {
    hosts.insert(log.host_of_rank.begin(), log.host_of_rank.end());
  }
  for (const Trace& trace : files.traces) {
    if (!trace.host.empty()) hosts.emplace(*trace.rank, trace.host);
  }
  std::vector<RankInfo> roster;
  roster.reserve(hosts.size());
  for (const auto& [rank, host] : hosts) roster.push_back({rank, host});
  return roster;
}

std::vector<Trace*> traces_by_rank(JobFiles& files, TraceKind kind, int world_size) {
  std::vector<Trace*> by_rank(static_cast<std::size_t>(world_size));
  const auto add = [&](Trace& trace) {
    if (trace.kind != kind) return;
    Trace*& kept = by_rank[static_cast<std::size_t>(*trace.rank)];
    // A job on GPUs may use Gloo on the side.
    const auto order = [](const Trace* one) {
      return std::tuple(one->backend != "gloo" && !one->backend.empty(), last_time_ns(*one),
                        one->written_ns);
    };
    const auto [earlier, later] = std::minmax(
        {kept != nullptr ? kept : &trace, &trace},
        [&](const Trace* one, const Trace* other) { return order(one) < order(other); });
    if (kind == TraceKind::flight_recorder && !continues(*later, *earlier)) {
      throw UsageError(
          "{} and {} are both rank {}, from different jobs. Use the files of one job only.",
          earlier->file, later->file, *trace.rank);
    }
    kept = later;
  };
  for (Trace& trace : files.traces) add(trace);
  for (JobLog& log : files.logs) std::ranges::for_each(log.ranks, add);
  return by_rank;
}

}  // namespace collbench
