#include "collectives/analysis/hangs/wait_graph.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace collbench {
namespace {

class GraphBuilder {
 public:
  GraphBuilder(const JobCalls& job, bool skips_overtaken)
      : job_(job), skips_overtaken_(skips_overtaken) {}

  WaitGraph build() && {
    for (const Group& group : job_.groups()) note_finished(group);
    for (const int rank : job_.ranks()) graph_.stops[rank] = stop_of(rank);
    for (const auto& [rank, stop] : graph_.stops) {
      if (stop.call != nullptr) add_call(rank, *stop.call);
    }
    // A collective shows more clearly than a transfer who is missing.
    std::stable_partition(
        graph_.calls.begin(), graph_.calls.end(), [&](const StoppedCall& stopped) {
          return !job_.trace(stopped.first_rank).site_of(*stopped.call).is_point_to_point();
        });
    graph_.waits = find_waits(counts());
    return std::move(graph_);
  }

 private:
  /// Whether a member has got past this collective. A dump may leave out what has finished.
  bool has_finished(const Group& group, std::int64_t sequence, int rank) const {
    const CallRef* ref = group.find(sequence, rank);
    return ref != nullptr ? job_.call(*ref).state == CallState::finished
                          : group.issued_by(rank) >= sequence && !is_queued(group, sequence, rank);
  }

  /// A log names only a group's oldest unfinished call.
  bool is_queued(const Group& group, std::int64_t sequence, int rank) const {
    const Trace& trace = job_.trace(rank);
    return trace.kind == TraceKind::log &&
           std::ranges::any_of(trace.calls, [&](const TracedCall& call) {
             return &job_.group_of(rank, call) == &group && call.sequence < sequence;
           });
  }

  /// Finds the unfinished collectives that a peer has finished, and that so cannot be waiting for
  /// anybody. An all_to_all need not involve every member.
  void note_finished(const Group& group) {
    if (group.has_sends) return;
    for (const std::span<const CallRef> parts : group.matched()) {
      const auto is_finished = [&](const CallRef& ref) {
        return job_.call(ref).state == CallState::finished;
      };
      const CallSite& site = job_.site(parts.front());
      if (!synchronises(site) || site.collective == "all_to_all") continue;
      if (std::ranges::none_of(parts, is_finished)) continue;
      for (const CallRef& ref : parts) {
        if (!is_finished(ref)) finished_by_peers_.insert(&job_.call(ref));
      }
    }
  }

  /// A rank's host runs ahead of its GPU, so it has stopped at the oldest call that is unfinished.
  Stop stop_of(int rank) const {
    const Trace& trace = job_.trace(rank);
    Stop stop;
    for (const TracedCall& call : trace.calls) {
      const bool is_skipped = skips_overtaken_ && call.is_overtaken;
      if (call.state != CallState::finished && !is_skipped) stop.unfinished.push_back(&call);
    }
    if (stop.unfinished.empty()) return stop;
    const auto precedence = [&](const TracedCall* call) {
      return std::pair(!finished_by_peers_.contains(call), call->state != CallState::started);
    };
    stop.call = std::ranges::min(stop.unfinished, {}, precedence);
    stop.is_unstarted = trace.records_starts && precedence(stop.call) == std::pair(true, true);
    return stop;
  }

  /// Whether the rank's GPU is working on this call.
  bool is_at(int rank, const TracedCall& call) const {
    const Stop& stop = graph_.stops.at(rank);
    if (stop.call == nullptr || stop.is_unstarted || call.state == CallState::finished) {
      return false;
    }
    return call.state == CallState::started || call.batch == stop.call->batch;
  }

  void add_call(int rank, const TracedCall& call) {
    if (!job_.trace(rank).site_of(call).is_point_to_point()) return add_collective(rank, call);
    for (const TracedCall* part : graph_.stops.at(rank).unfinished) {
      if (part->batch == call.batch) add_transfer(rank, *part);
    }
  }

  void add_collective(int rank, const TracedCall& call) {
    const Group& group = job_.group_of(rank, call);
    if (!seen_.emplace(&group, call.sequence, -1).second) return;
    StoppedCall stopped{&group, rank, &call};
    // Calls of the nameless group need not be of one group, and a log's numbers may count sends.
    const bool do_numbers_compare =
        !group.name.empty() && (!group.has_sends || job_.trace(rank).kind != TraceKind::log);
    for (const int member : group.members) {
      const CallRef* ref = job_.has(member) ? group.find(call.sequence, member) : nullptr;
      if (!job_.has(member)) {
        stopped.unknown.push_back(member);
      } else if (ref != nullptr && is_at(member, job_.call(*ref))) {
        stopped.inside.push_back(member);
      } else if (do_numbers_compare) {
        (has_finished(group, call.sequence, member) ? stopped.finished : stopped.absent)
            .push_back(member);
      }
    }
    graph_.calls.push_back(std::move(stopped));
  }

  /// The two ends do not share a number, so each is matched with the oldest unfinished opposite.
  void add_transfer(int rank, const TracedCall& call) {
    const Group& group = job_.group_of(rank, call);
    const std::optional<int> peer = peer_of(job_, rank, call);
    const std::string& direction = job_.trace(rank).site_of(call).collective;
    const auto ends = std::pair(rank, peer.value_or(rank));
    const auto [from, to] = direction == "send" ? ends : std::pair(ends.second, ends.first);
    if (!seen_.emplace(&group, from, to).second) return;
    StoppedCall stopped{&group, rank, &call};
    (is_at(rank, call) ? stopped.inside : stopped.absent).push_back(rank);
    if (peer && !job_.has(*peer)) stopped.unknown.push_back(*peer);
    if (peer && job_.has(*peer) && *peer != rank) {
      const auto is_other_end = [&](const TracedCall* other) {
        const CallSite& site = job_.trace(*peer).site_of(*other);
        return site.is_point_to_point() && site.collective != direction &&
               &job_.group_of(*peer, *other) == &group && peer_of(job_, *peer, *other) == rank &&
               is_at(*peer, *other);
      };
      const bool is_there = std::ranges::any_of(graph_.stops.at(*peer).unfinished, is_other_end);
      (is_there ? stopped.inside : stopped.absent).push_back(*peer);
    }
    graph_.calls.push_back(std::move(stopped));
  }

  /// Each stopped call is, to `find_waits`, a communicator with one call.
  std::map<int, std::vector<CallCounts>> counts() const {
    std::map<int, std::vector<CallCounts>> counts;
    for (std::size_t i = 0; i < graph_.calls.size(); ++i) {
      const StoppedCall& call = graph_.calls[i];
      const std::string name = std::to_string(i);
      for (const int rank : call.absent) counts[rank].push_back({name, 0, 0, 0});
      for (const int rank : call.inside) counts[rank].push_back({name, 1, 1, 0});
      // A broken link can let a few members finish, and leave all the rest inside.
      if (call.inside.size() > call.finished.size() + call.unknown.size() + call.absent.size()) {
        continue;
      }
      for (const int rank : call.finished) counts[rank].push_back({name, 1, 1, 1});
    }
    return counts;
  }

  const JobCalls& job_;
  bool skips_overtaken_;
  WaitGraph graph_;
  std::set<const TracedCall*> finished_by_peers_;
  std::set<std::tuple<const Group*, std::int64_t, int>> seen_;
};

}  // namespace

WaitGraph wait_graph_of(const JobCalls& job) {
  WaitGraph graph = GraphBuilder(job, false).build();
  if (!graph.waits.is_cycle) return graph;
  // A receive that was posted early is unfinished without holding its rank up.
  WaitGraph without_overtaken = GraphBuilder(job, true).build();
  return without_overtaken.waits.culprits.empty() ? graph : without_overtaken;
}

bool looks_like_running(const WaitGraph& graph) {
  if (graph.waits.culprits.empty() || graph.waits.is_cycle) return false;
  constexpr int kRanksInHost = 8;
  std::set<int> finishing;
  for (const StoppedCall& call : graph.calls) {
    if (!call.absent.empty() || !call.unknown.empty()) continue;
    if (!call.finished.empty()) finishing.insert(call.inside.begin(), call.inside.end());
    if (call.finished.empty() && call.group->are_members_listed) return true;
  }
  const bool are_scattered =
      finishing.size() > 2 && *finishing.rbegin() - *finishing.begin() >= kRanksInHost;
  return graph.waits.blocked.empty() || are_scattered;
}

}  // namespace collbench
