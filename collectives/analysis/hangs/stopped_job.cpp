#include "collectives/analysis/hangs/stopped_job.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "collectives/analysis/hangs/completion_errors.hpp"
#include "collectives/analysis/hangs/culprits.hpp"
#include "collectives/analysis/hangs/dump_moments.hpp"
#include "collectives/analysis/hangs/job_roster.hpp"
#include "collectives/analysis/hangs/mismatches.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

bool has_unfinished_call(const Trace* trace) {
  return trace != nullptr && std::ranges::any_of(trace->calls, [](const TracedCall& call) {
           return call.state != CallState::finished;
         });
}

bool has_reason(const Finding& finding, std::initializer_list<Reason> reasons) {
  return std::ranges::count(reasons, reason_of(finding)) > 0;
}

/// Timeouts that name no group are taken for the default group's, unless something shows that
/// there are several. Then those without a global rank say nothing of any rank.
void place_timeouts(std::vector<JobLog>& logs) {
  constexpr std::int64_t kMostCallsApart = 16;  // a few broadcasts can finish ahead of a member
  constexpr std::string_view kDefaultGroup = "0";
  bool is_one_group = true;
  std::set<int> ranks;
  std::set<std::int64_t> sequences;
  for (const JobLog& log : logs) {
    for (const UnplacedTimeout& timeout : log.unplaced_timeouts) {
      const bool is_new = ranks.insert(timeout.group_rank).second || timeout.has_global_rank;
      is_one_group &= is_new && timeout.trace.rank == timeout.group_rank;
      sequences.insert(timeout.trace.calls.front().sequence);
    }
    for (const Trace& trace : log.ranks) {
      for (const TracedCall& call : trace.calls) {
        is_one_group &= trace.group_of(call).name == kDefaultGroup;
      }
    }
  }
  if (sequences.empty()) return;
  is_one_group &= *sequences.rbegin() - *sequences.begin() <= kMostCallsApart;
  for (JobLog& log : logs) {
    std::vector<Trace> placed;
    for (UnplacedTimeout& timeout : std::exchange(log.unplaced_timeouts, {})) {
      if (!is_one_group && !timeout.has_global_rank) continue;
      if (is_one_group) timeout.trace.groups.front().name = std::string(kDefaultGroup);
      log.survivors.insert(*timeout.trace.rank);
      placed.push_back(std::move(timeout.trace));
    }
    // Of two traces of one rank, the later counts.
    log.ranks.insert(log.ranks.begin(), placed.begin(), placed.end());
  }
}

/// Ranks' own errors, by rank.
struct Failures {
  std::map<int, RankFailure> all;
  std::set<int> maybe_handled;  // a program can print an exception and go on
};

Failures failures_in(const std::vector<JobLog>& logs, const std::set<int>& survivors) {
  Failures failures;
  for (const JobLog& log : logs) {
    for (const RankFailure& exception : log.exceptions) {
      RankFailure& kept = failures.all.try_emplace(exception.rank, exception).first->second;
      if (exception.may_be_hardware) kept = exception;
    }
  }
  for (const auto& [rank, failure] : failures.all) {
    if (!failure.may_be_hardware) failures.maybe_handled.insert(rank);
  }
  for (const JobLog& log : logs) {
    for (const RankFailure& exit : log.exits) {
      if (survivors.contains(exit.rank)) continue;
      failures.all.emplace(exit.rank, exit);
      failures.maybe_handled.erase(exit.rank);
    }
  }
  return failures;
}

/// One finding for each error that ended ranks.
std::vector<Finding> find_deaths(const std::map<int, RankFailure>& failures) {
  std::map<std::string_view, std::size_t> places;
  std::vector<Finding> findings;
  for (const auto& [rank, failure] : failures) {
    const auto [place, is_new] = places.try_emplace(failure.error, findings.size());
    if (is_new) {
      findings.push_back(
          make_finding(Reason::rank_failed,
                       {{"error", failure.error}, {"may_be_hardware", failure.may_be_hardware}}));
    }
    findings[place->second].ranks.push_back(rank);
  }
  return findings;
}

class Examination {
 public:
  Examination(JobFiles& files, Report& report)
      : files_(files),
        report_(report),
        world_size_(*report.run.world_size),
        traces_(traces_by_rank(files, TraceKind::flight_recorder, world_size_)) {}

  JobCalls run() && {
    place_timeouts(files_.logs);
    std::set<int> survivors;
    for (const JobLog& log : files_.logs) {
      survivors.insert(log.survivors.begin(), log.survivors.end());
    }
    Failures failures = failures_in(files_.logs, survivors);
    // A rank that began a dump was alive.
    for (const auto& [rank, damage] : files_.damaged_dumps) survivors.insert(rank);
    drop_leftover_dumps();
    add_ranks_known_from_logs();

    std::optional<Finding> fabric = blame_completion_errors(files_.logs);
    const bool has_death = std::ranges::any_of(failures.all, [&](const auto& failure) {
      return !failures.maybe_handled.contains(failure.first) || !job_->has(failure.first);
    });
    const bool has_stopped = decide_whether_stopped(
        has_death || fabric || std::ranges::any_of(files_.logs, &JobLog::has_failed_call));
    Mismatches mismatches = find_mismatches(*job_);

    std::vector<Finding> causes = std::move(mismatches.findings);
    if (has_stopped) {
      const WaitGraph graph = wait_graph_of(*job_);
      if (!mismatches.explain_stop) {
        std::vector<Finding> from_calls = blame_stop(*job_, graph, survivors);
        drop_handled(failures, graph, from_calls);
        append(causes, without_effects(std::move(from_calls), find_deaths(failures.all),
                                       std::move(fabric)));
      }
      describe_waits(graph, causes);
    } else if (!failures.all.empty()) {
      const RankFailure& first = failures.all.begin()->second;
      undecided_ = make_finding(Reason::hang_undecided,
                                {{"raising_rank", first.rank}, {"error", first.error}});
    }
    if (undecided_ && causes.empty()) report_.findings.push_back(std::move(*undecided_));
    for (Finding& cause : causes) {
      if (is_wait_short_) cause.evidence["is_uncertain"] = true;
    }
    warn_of_gaps(causes);
    append(report_.findings, std::move(causes));
    return std::move(*job_);
  }

 private:
  void match_calls() { job_.emplace(calls_without({})); }

  /// A rank that writes no dump keeps that of an earlier attempt, whose calls do not fit the rest.
  void drop_leftover_dumps() {
    const std::vector<int> old = ranks_with_old_calls(traces_);
    if (old.empty() || !are_few(old.size(), world_size_)) return;
    const std::vector<int> inconsistent = inconsistent_ranks(old, calls_without({}));
    if (inconsistent.empty() || !dump_moments(calls_without(inconsistent)).outdated.empty()) return;
    for (const int rank : inconsistent) drop_dump(rank);
  }

  JobCalls calls_without(const std::vector<int>& ranks) const {
    std::vector<const Trace*> rest(traces_.begin(), traces_.end());
    for (const int rank : ranks) rest[static_cast<std::size_t>(rank)] = nullptr;
    return JobCalls(std::move(rest));
  }

  void drop_dump(int rank) {
    traces_[static_cast<std::size_t>(rank)] = nullptr;
    files_.damaged_dumps.emplace(rank, "it is older than the others");
  }

  /// A rank with no dump may still have logged the call that it waited in.
  void add_ranks_known_from_logs() {
    const bool has_dumps = std::ranges::count(traces_, nullptr) < world_size_;
    const std::vector<Trace*> logged = traces_by_rank(files_, TraceKind::log, world_size_);
    for (std::size_t rank = 0; rank < traces_.size(); ++rank) {
      if (traces_[rank] != nullptr) continue;
      if (has_dumps) report_.postmortem->missing_ranks.push_back(static_cast<int>(rank));
      if (!has_dumps || has_unfinished_call(logged[rank])) traces_[rank] = logged[rank];
    }
    match_calls();
  }

  bool decide_whether_stopped(bool logs_show_failure) {
    const DumpMoments moments = dump_moments(*job_);
    const bool has_unfinished = std::ranges::any_of(traces_, has_unfinished_call);
    const bool has_awaited = !moments.outdated_or_awaited.empty();
    if (!logs_show_failure && !has_unfinished && !has_awaited) return false;

    if (!logs_show_failure && !moments.has_timed_out) {
      undecided_ = why_undecided(moments);
      if (undecided_) return false;
      is_wait_short_ = moments.is_fresh;
    }
    reopen_failed_calls();
    // Such a dump is from before the job stopped, and says no more than a missing one.
    for (const int rank : moments.outdated) {
      drop_dump(rank);
      report_.postmortem->missing_ranks.push_back(rank);
    }
    std::ranges::sort(report_.postmortem->missing_ranks);
    if (!moments.outdated.empty()) match_calls();
    return true;
  }

  /// For a job with unfinished calls that is not known to have timed out.
  std::optional<Finding> why_undecided(const DumpMoments& moments) const {
    if (!moments.outdated.empty() || moments.were_most_active) {
      // The job went on after those dumps, but may have stopped since. A running job leaves many.
      const bool are_rare = std::ssize(moments.outdated) <= std::max(1, world_size_ / 8);
      if (are_rare && !moments.were_most_active && !moments.is_fresh) {
        return make_finding(Reason::hang_undecided, {{"behind_ranks", moments.outdated}});
      }
      return make_finding(Reason::job_was_running, {{"is_overtaken", true}});
    }
    // When a rank dies on Gloo, its peers' calls fail at once.
    const std::size_t missing = report_.postmortem->missing_ranks.size();
    if (report_.run.backend == "gloo" && moments.has_rank_behind && missing > 0 &&
        are_few(missing, world_size_)) {
      return std::nullopt;
    }
    if (moments.is_fresh) {
      return make_finding(Reason::job_was_running, {{"waited_s", moments.quiet_s}});
    }
    if (moments.quiet_s) return std::nullopt;
    std::vector<int> behind = moments.outdated_or_awaited;
    if (behind.empty()) {
      const WaitGraph graph = wait_graph_of(*job_);
      if (!looks_like_running(graph)) return std::nullopt;
      behind = graph.waits.culprits;
    }
    return make_finding(Reason::hang_undecided, {{"behind_ranks", behind}});
  }

  /// On Gloo, a call failed if no member got beyond it and some member may never have made it.
  void reopen_failed_calls() {
    const bool has_missing = std::ssize(job_->ranks()) < world_size_;
    for (const Group& group : job_->groups()) {
      if (group.collectives.empty()) continue;
      const std::span<const CallRef> parts = group.matched().back();
      const bool is_whole =
          group.are_members_listed || !has_missing || group.members.size() == group.likely_size;
      const auto is_final = [&](const CallRef& part) {
        const TracedCall& call = job_->call(part);
        return call.state != CallState::finished || may_have_failed(job_->trace(part.rank), call);
      };
      if ((is_whole && parts.size() == group.members.size()) ||
          !std::ranges::all_of(parts, is_final)) {
        continue;
      }
      for (const CallRef& part : parts) {
        TracedCall& call = traces_[static_cast<std::size_t>(part.rank)]->calls[part.index];
        if (call.state == CallState::finished) call.state = CallState::issued;
      }
    }
  }

  /// A rank that went on to wait for others did not die of its exception.
  static void drop_handled(Failures& failures, const WaitGraph& graph,
                           const std::vector<Finding>& from_calls) {
    std::set<int> handled = failures.maybe_handled;
    for (const Finding& finding : from_calls) {
      for (const int rank : finding.ranks) handled.erase(rank);
    }
    for (const auto& [rank, stop] : graph.stops) {
      if (stop.call != nullptr && handled.contains(rank)) failures.all.erase(rank);
    }
  }

  /// Keeps the causes and drops their effects. A death makes transfers fail, and failed transfers
  /// leave ranks inside calls; but neither keeps a living rank from making a call.
  static std::vector<Finding> without_effects(std::vector<Finding> from_calls,
                                              std::vector<Finding> deaths,
                                              std::optional<Finding> fabric) {
    if (deaths.empty() && !fabric) return from_calls;
    if (deaths.empty() && evidence_as<bool>(fabric->evidence, "is_uncertain")) {
      // Either may be the other's effect.
      for (Finding& finding : from_calls) {
        if (has_reason(finding, {Reason::call_not_finished})) {
          finding.evidence["is_uncertain"] = true;
        }
      }
      std::erase_if(from_calls, [](const Finding& finding) { return finding.ranks.empty(); });
      from_calls.push_back(std::move(*fabric));
      return from_calls;
    }
    std::set<int> dead;
    for (const Finding& death : deaths) dead.insert(death.ranks.begin(), death.ranks.end());
    const bool has_fabric_cause = deaths.empty();
    std::erase_if(from_calls, [&](Finding& finding) {
      std::erase_if(finding.ranks, [&](int rank) { return dead.contains(rank); });
      const bool is_own_fault =
          has_reason(finding, {Reason::call_not_made, Reason::call_not_started}) ||
          (has_reason(finding, {Reason::call_not_finished}) && !fabric);
      return !is_own_fault || finding.ranks.empty();
    });
    if (has_fabric_cause) deaths.push_back(std::move(*fabric));
    append(deaths, std::move(from_calls));
    return deaths;
  }

  void describe_waits(const WaitGraph& graph, std::vector<Finding>& causes) {
    std::set<int> culprits;
    for (const Finding& cause : causes) culprits.insert(cause.ranks.begin(), cause.ranks.end());
    Postmortem& postmortem = *report_.postmortem;
    postmortem.waits = chain_to({culprits.begin(), culprits.end()}, *job_, graph);
    for (const auto& [rank, stop] : graph.stops) {
      if (stop.call != nullptr && !culprits.contains(rank)) {
        postmortem.waiting_ranks.push_back(rank);
      }
    }
  }

  void warn_of_gaps(std::vector<Finding>& causes) {
    std::set<int> unexplained(report_.postmortem->missing_ranks.begin(),
                              report_.postmortem->missing_ranks.end());
    std::vector<int> idle;
    for (Finding& cause : causes) {
      for (const int rank : cause.ranks) unexplained.erase(rank);
      if (has_reason(cause, {Reason::call_not_made})) append(idle, cause.ranks);
      if (has_reason(cause, {Reason::rank_left_nothing})) add_damage(cause, cause.ranks);
    }
    if (!unexplained.empty()) {
      const std::vector<int> ranks(unexplained.begin(), unexplained.end());
      report_.findings.push_back(make_finding(Reason::dumps_missing, {{"missing_ranks", ranks}}));
      add_damage(report_.findings.back(), ranks);
    }
    if (std::ranges::none_of(idle, [&](int rank) { return job_->trace(rank).omits_sends; })) return;
    std::ranges::sort(idle);
    report_.findings.push_back(make_finding(Reason::sends_unrecorded, {{"idle_ranks", idle}}));
    for (Finding& cause : causes) cause.evidence["is_uncertain"] = true;
  }

  void add_damage(Finding& finding, const std::vector<int>& ranks) const {
    for (const int rank : ranks) {
      const auto damage = files_.damaged_dumps.find(rank);
      if (damage != files_.damaged_dumps.end()) finding.evidence.emplace("damage", damage->second);
    }
  }

  JobFiles& files_;
  Report& report_;
  int world_size_;
  std::vector<Trace*> traces_;
  std::optional<JobCalls> job_;
  std::optional<Finding> undecided_;
  bool is_wait_short_ = false;  // so the job may have been running after all
};

}  // namespace

JobCalls examine_stop(JobFiles& files, Report& report) { return Examination(files, report).run(); }

}  // namespace collbench
