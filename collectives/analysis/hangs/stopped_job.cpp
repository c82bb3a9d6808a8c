#include "collectives/analysis/hangs/stopped_job.hpp"

#include <algorithm>
#include <set>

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

/// One finding for each error that ended ranks.
std::vector<Finding> find_deaths(const std::vector<JobLog>& logs) {
  std::map<int, const RankFailure*> failures;
  for (const JobLog& log : logs) {
    for (const RankFailure& failure : log.failures) failures.emplace(failure.rank, &failure);
  }
  std::map<std::string_view, std::size_t> places;
  std::vector<Finding> findings;
  for (const auto& [rank, failure] : failures) {
    const auto [place, is_new] = places.try_emplace(failure->error, findings.size());
    if (is_new) {
      findings.push_back(
          make_finding(Reason::rank_failed,
                       {{"error", failure->error}, {"may_be_hardware", failure->may_be_hardware}}));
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
    add_ranks_known_from_logs();
    std::vector<Finding> deaths = find_deaths(files_.logs);
    std::optional<Finding> fabric = blame_completion_errors(files_.logs);
    const bool logs_show_failure =
        !deaths.empty() || fabric || std::ranges::any_of(files_.logs, &JobLog::has_failed_call);
    const bool has_stopped = decide_whether_stopped(logs_show_failure);
    Mismatches mismatches = find_mismatches(*job_);

    std::vector<Finding> causes = std::move(mismatches.findings);
    if (has_stopped) {
      const WaitGraph graph = wait_graph_of(*job_);
      if (!mismatches.explain_stop) {
        append(causes, weigh(blame_stop(*job_, graph), std::move(deaths), std::move(fabric)));
      }
      describe_waits(graph, causes);
    }
    if (doubt_ && causes.empty()) report_.findings.push_back(std::move(*doubt_));
    for (Finding& cause : causes) {
      if (is_wait_short_) cause.evidence["is_uncertain"] = true;
    }
    warn_of_gaps(causes);
    append(report_.findings, std::move(causes));
    return std::move(*job_);
  }

 private:
  void match_calls() { job_.emplace(std::vector<const Trace*>(traces_.begin(), traces_.end())); }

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
      doubt_ = doubt_of_stop(moments);
      if (doubt_) return false;
      is_wait_short_ = moments.is_fresh;
    }
    reopen_failed_calls();
    // Such a dump is from before the job stopped, and says no more than a missing one.
    for (const int rank : moments.outdated) {
      traces_[static_cast<std::size_t>(rank)] = nullptr;
      files_.damaged_dumps.emplace(rank, "it is older than the others");
      report_.postmortem->missing_ranks.push_back(rank);
    }
    std::ranges::sort(report_.postmortem->missing_ranks);
    if (!moments.outdated.empty()) match_calls();
    return true;
  }

  /// For a job with unfinished calls that is not known to have timed out.
  std::optional<Finding> doubt_of_stop(const DumpMoments& moments) const {
    if (!moments.outdated.empty() || moments.were_most_active) {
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

  /// Keeps the causes and drops their effects. A death makes transfers fail, and failed transfers
  /// leave ranks inside calls; but neither keeps a living rank from making a call.
  static std::vector<Finding> weigh(std::vector<Finding> from_calls, std::vector<Finding> deaths,
                                    std::optional<Finding> fabric) {
    if (deaths.empty() && !fabric) return from_calls;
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
  std::optional<Finding> doubt_;
  bool is_wait_short_ = false;  // so the job may have been running after all
};

}  // namespace

JobCalls examine_stop(JobFiles& files, Report& report) { return Examination(files, report).run(); }

}  // namespace collbench
