#include "collectives/analysis/hangs/culprits.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "collectives/analysis/hangs/repetition.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

class Blame {
 public:
  Blame(const JobCalls& job, const WaitGraph& graph, const std::set<int>& survivors)
      : job_(job), graph_(graph), survivors_(survivors), missing_(job.missing_ranks()) {}

  std::vector<Finding> findings() && {
    if (!graph_.waits.is_cycle) blame_ranks_behind();
    blame_idle_ranks();
    if (are_few(missing_.size(), job_.world_size())) blame_missing_ranks();
    if (findings_.empty() && graph_.waits.is_cycle) blame_cycle();
    if (findings_.empty()) blame_nobody();
    return std::move(findings_);
  }

 private:
  Evidence about(int rank, const TracedCall& call) const {
    return {{"call", describe_call(job_, rank, call)},
            {"group", job_.group_of(rank, call).label()},
            {"source", unless_empty(job_.trace(rank).site_of(call).source)}};
  }

  Evidence about(const StoppedCall& stopped) const {
    return about(stopped.first_rank, *stopped.call);
  }

  bool is_logged(int rank) const {
    return job_.has(rank) && job_.trace(rank).kind == TraceKind::log;
  }

  /// Ranks with the same evidence share a finding.
  void blame(Reason reason, int rank, Evidence evidence) {
    if (!blamed_.insert(rank).second) return;
    // A log shows only some of a rank's groups, and it may be waiting in another.
    if (is_logged(rank)) evidence.insert({{"from_logs", true}, {"is_uncertain", true}});
    Finding finding = make_finding(reason, std::move(evidence), {rank});
    if (!findings_.empty() && findings_.back().evidence == finding.evidence) {
      findings_.back().ranks.push_back(rank);
    } else {
      findings_.push_back(std::move(finding));
    }
  }

  void blame_for_not_calling(int rank, Evidence evidence) {
    const Trace& trace = job_.trace(rank);
    if (!trace.calls.empty()) {
      const TracedCall& last = trace.calls.back();
      evidence["last_call"] = describe_call(job_, rank, last);
      evidence["last_group"] = job_.group_of(rank, last).label();
      evidence["last_source"] = unless_empty(trace.site_of(last).source);
    }
    blame(Reason::call_not_made, rank, std::move(evidence));
  }

  bool is_idle(int rank) const { return job_.has(rank) && graph_.stops.at(rank).call == nullptr; }

  void blame_ranks_behind() {
    const std::set<int> culprits(graph_.waits.culprits.begin(), graph_.waits.culprits.end());
    for (const StoppedCall& stopped : graph_.calls) {
      for (const int rank : stopped.absent) {
        if (!culprits.contains(rank)) continue;
        if (is_idle(rank)) blame_for_not_calling(rank, about(stopped));
        const Stop& stop = graph_.stops.at(rank);
        if (stop.is_unstarted) blame(Reason::call_not_started, rank, about(rank, *stop.call));
      }
      for (const int rank : stopped.inside) {
        if (!culprits.contains(rank) || stopped.finished.empty()) continue;
        blame(Reason::call_not_finished, rank, about(rank, *graph_.stops.at(rank).call));
      }
    }
  }

  /// A rank with nothing unfinished waits for nobody. It is at fault too if the call that it lacks
  /// is only queued on its peers, or if it would be that rank's first call in a group.
  void blame_idle_ranks() {
    std::vector<int> idle;
    std::ranges::copy_if(job_.ranks(), std::back_inserter(idle),
                         [&](int rank) { return is_idle(rank); });
    for (const Group& group : job_.groups()) {
      for (const auto& [rank, issued] : group.issued) {
        if (!is_idle(rank) || group.has_sends || group.name.empty()) continue;
        const auto next = std::ranges::lower_bound(group.collectives, CallRef{issued + 1});
        if (next == group.collectives.end() || job_.call(*next).state == CallState::finished) {
          continue;
        }
        blame_for_not_calling(rank, about(next->rank, job_.call(*next)));
      }
    }
    for (const StoppedCall& stopped : graph_.calls) {
      if (stopped.group->are_members_listed || stopped.call->sequence != 1) continue;
      if (!stopped.absent.empty() || stopped.group->name.empty()) continue;
      for (const int rank : idle) blame_for_not_calling(rank, about(stopped));
      return;
    }
  }

  const std::vector<int>& missing_members(const StoppedCall& stopped) const {
    const Group& group = *stopped.group;
    const bool is_whole = group.are_members_listed || group.members.size() == group.likely_size;
    return is_whole ? stopped.unknown : missing_;
  }

  /// The missing ranks that may just be waiting for a culprit, where nobody else would show it.
  std::set<int> ranks_that_may_wait() const {
    std::set<int> may_wait;
    const auto is_blamed = [&](int rank) { return blamed_.contains(rank); };
    for (const Group& group : job_.groups()) {
      const auto is_blamed_or_missing = [&](int rank) {
        return is_blamed(rank) || !job_.has(rank);
      };
      if (std::ranges::none_of(group.members, is_blamed)) continue;
      if (!std::ranges::all_of(group.members, is_blamed_or_missing)) continue;
      const std::vector<int>& members = group.are_members_listed ? group.members : missing_;
      may_wait.insert(members.begin(), members.end());
    }
    for (const StoppedCall& stopped : graph_.calls) {
      if (std::ssize(stopped.group->members) == job_.world_size()) continue;
      if (std::ranges::none_of(stopped.absent, is_blamed)) continue;
      may_wait.insert(missing_members(stopped).begin(), missing_members(stopped).end());
    }
    return may_wait;
  }

  /// The missing ranks whose peers all have a call queued, which nobody else is known to hold up.
  std::set<int> lacking_in_queued_calls() const {
    std::set<int> lacking;
    for (const Group& group : job_.groups()) {
      if (group.collectives.empty()) continue;
      const std::int64_t last = group.collectives.back().sequence;
      const auto has_it_queued_or_is_missing = [&](int rank) {
        const CallRef* ref = group.find(last, rank);
        return !job_.has(rank) || (ref != nullptr && !blamed_.contains(rank) &&
                                   job_.call(*ref).state != CallState::finished);
      };
      if (!std::ranges::all_of(group.members, has_it_queued_or_is_missing)) continue;
      lacking.insert(group.members.begin(), group.members.end());
    }
    return lacking;
  }

  /// By the dumps alone, a missing rank may as well be inside the call, or waiting in another. It
  /// is dead if its peers logged their failure and it left no log line or file.
  bool has_died(int rank, const StoppedCall& stopped) const {
    const auto has_survived = [&](int member) { return survivors_.contains(member); };
    return !has_survived(rank) &&
           2 * std::ranges::count_if(stopped.inside, has_survived) > std::ssize(stopped.inside);
  }

  void blame_missing_ranks() {
    const std::set<int> others = blamed_;
    const std::set<int> may_wait = ranks_that_may_wait();
    const std::set<int> lacking = lacking_in_queued_calls();
    for (const StoppedCall& stopped : graph_.calls) {
      const auto is_other = [&](int rank) { return others.contains(rank); };
      if (!std::ranges::all_of(stopped.absent, is_other)) continue;
      if (std::ranges::all_of(stopped.inside, is_other) || stopped.group->name.empty()) continue;
      if (!stopped.finished.empty() && synchronises(site_of(stopped))) continue;
      const bool from_logs = is_logged(stopped.first_rank);
      // One rank's lines may be an excerpt, and logs list no group but the default one.
      if (from_logs && (stopped.inside.size() < 2 || !stopped.group->are_members_listed)) continue;
      const bool is_explained =
          !std::ranges::all_of(stopped.absent, [&](int rank) { return is_logged(rank); });
      for (const int rank : missing_members(stopped)) {
        if (is_explained ? !lacking.contains(rank) : may_wait.contains(rank)) continue;
        Evidence evidence = about(stopped);
        evidence["from_logs"] = from_logs;
        evidence["has_other_fault"] = !others.empty();
        // A launcher ends all ranks at the first timeout, before some have logged theirs.
        evidence["is_uncertain"] = from_logs || !others.empty() || !has_died(rank, stopped);
        blame(Reason::rank_left_nothing, rank, std::move(evidence));
      }
    }
  }

  void blame_cycle() {
    const std::vector<int>& cycle = graph_.waits.culprits;
    std::vector<std::size_t> repeated;
    repeated.reserve(cycle.size());
    for (const int rank : cycle) {
      const Trace& trace = job_.trace(rank);
      const auto index = graph_.stops.at(rank).call - trace.calls.data();
      repeated.push_back(repeated_calls(trace, static_cast<std::size_t>(index)));
    }
    std::vector<int> suspects;
    for (const std::size_t place : pattern_breakers(repeated)) suspects.push_back(cycle[place]);
    const bool is_decided = !suspects.empty() && 2 * suspects.size() <= cycle.size();
    Evidence evidence =
        is_decided ? about(suspects[0], *graph_.stops.at(suspects[0]).call) : Evidence();
    evidence.insert({{"cycle_ranks", cycle}, {"is_decided", is_decided}});
    findings_.push_back(make_finding(Reason::call_order_differs, std::move(evidence),
                                     is_decided ? suspects : cycle));
  }

  void blame_nobody() {
    std::vector<const StoppedCall*> with_all;
    std::vector<int> inside;
    for (const StoppedCall& stopped : graph_.calls) {
      const Group& group = *stopped.group;
      const bool are_all_known = missing_members(stopped).empty() && !group.name.empty() &&
                                 (group.are_members_listed || !is_logged(stopped.first_rank));
      // A log's numbers in a group with sends do not show where the other members are.
      const bool are_all_placed = !is_logged(stopped.first_rank) || !group.has_sends ||
                                  stopped.inside.size() == group.members.size();
      if (!are_all_known || !are_all_placed) continue;
      if (!stopped.absent.empty() || stopped.inside.size() < 2) continue;
      with_all.push_back(&stopped);
      append(inside, stopped.inside);
    }
    Evidence evidence;
    if (with_all.empty()) {
      if (!graph_.calls.empty()) evidence = about(graph_.calls.front());
      if (!missing_.empty()) evidence["unknown_ranks"] = missing_;
      findings_.push_back(make_finding(Reason::culprit_unknown, std::move(evidence)));
      return;
    }
    const StoppedCall& first = *with_all.front();
    std::ranges::sort(inside);
    inside.erase(std::unique(inside.begin(), inside.end()), inside.end());
    evidence = about(first);
    evidence["affected_ranks"] = inside;
    evidence["some_finished"] = !first.finished.empty();
    evidence["lacks_starts"] = job_.trace(first.first_rank).backend != "gloo" &&
                               !job_.trace(first.first_rank).records_starts;
    if (with_all.size() > 1) evidence["other_count"] = with_all.size() - 1;
    findings_.push_back(make_finding(Reason::all_inside_call, std::move(evidence)));
    findings_.back().subject = Subject{SubjectType::fabric};
  }

  const CallSite& site_of(const StoppedCall& stopped) const {
    return job_.trace(stopped.first_rank).site_of(*stopped.call);
  }

  const JobCalls& job_;
  const WaitGraph& graph_;
  const std::set<int>& survivors_;
  std::vector<int> missing_;
  std::set<int> blamed_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> blame_stop(const JobCalls& job, const WaitGraph& graph,
                                const std::set<int>& survivors) {
  std::vector<Finding> findings = Blame(job, graph, survivors).findings();
  for (Finding& finding : findings) std::ranges::sort(finding.ranks);
  return findings;
}

std::vector<JobWait> chain_to(const std::vector<int>& culprits, const JobCalls& job,
                              const WaitGraph& graph) {
  const std::set<int> blamed(culprits.begin(), culprits.end());
  std::vector<JobWait> waits;
  std::multimap<int, std::size_t> awaiting;
  std::deque<std::size_t> next;
  for (const StoppedCall& stopped : graph.calls) {
    if (stopped.inside.empty()) continue;
    JobWait wait{stopped.group->label(), describe_call(job, stopped.first_rank, *stopped.call),
                 stopped.inside, stopped.absent};
    append(wait.waits_for, stopped.unknown);
    if (wait.waits_for.empty() && !stopped.group->are_members_listed) {
      std::ranges::copy_if(culprits, std::back_inserter(wait.waits_for),
                           [&](int rank) { return !job.has(rank); });
    }
    std::ranges::sort(wait.ranks);
    std::ranges::sort(wait.waits_for);
    const auto is_blamed = [&](int rank) { return blamed.contains(rank); };
    if (wait.waits_for.empty()) next.push_front(waits.size());
    if (std::ranges::any_of(wait.waits_for, is_blamed)) next.push_back(waits.size());
    for (const int rank : wait.waits_for) awaiting.emplace(rank, waits.size());
    waits.push_back(std::move(wait));
  }

  std::vector<JobWait> chain;
  std::vector<bool> is_listed(waits.size());
  for (std::size_t unreached = 0; chain.size() < waits.size(); next.pop_front()) {
    if (next.empty()) next.push_back(unreached++);
    if (is_listed[next.front()]) continue;
    is_listed[next.front()] = true;
    chain.push_back(std::move(waits[next.front()]));
    for (const int rank : chain.back().ranks) {
      const auto [first, end] = awaiting.equal_range(rank);
      for (auto wait = first; wait != end; ++wait) next.push_back(wait->second);
    }
  }
  return chain;
}

bool are_few(std::size_t missing, int world_size) {
  return missing == 1 || 2 * missing < static_cast<std::size_t>(world_size);
}

}  // namespace collbench
