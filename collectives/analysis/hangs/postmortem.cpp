#include "collectives/analysis/hangs/postmortem.hpp"

#include <algorithm>
#include <set>

#include "collectives/analysis/hangs/communication.hpp"
#include "collectives/analysis/hangs/job_roster.hpp"
#include "collectives/analysis/hangs/stopped_job.hpp"
#include "collectives/analysis/hangs/stragglers.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"

namespace collbench {
namespace {

bool has_errors(const Report& report) {
  return std::ranges::count(report.findings, Severity::error, &Finding::severity) > 0;
}

void describe_files(const JobFiles& files, Report& report) {
  Postmortem& postmortem = *report.postmortem;
  postmortem.logs = files.logs.size();
  for (const Trace& trace : files.traces) {
    ++(trace.kind == TraceKind::profiler ? postmortem.traces : postmortem.dumps);
    if (trace.backend.empty() || report.run.backend.value_or("gloo") != "gloo") continue;
    report.run.backend = trace.backend;
    if (!trace.library_version.empty()) report.run.libraries[trace.backend] = trace.library_version;
  }
  for (const JobLog& log : files.logs) {
    if (!log.nccl_version.empty()) report.run.libraries.emplace("nccl", log.nccl_version);
  }
}

std::vector<JobGroup> groups_of(const JobCalls& job) {
  std::vector<JobGroup> groups;
  for (const Group& group : job.groups()) {
    if (group.name.empty() || (group.issued.empty() && !group.has_sends)) continue;
    groups.push_back({group.name, group.description, group.members});
  }
  std::ranges::stable_sort(groups, host_order, &JobGroup::name);
  return groups;
}

/// For files that show no failure, and could not have shown one.
std::optional<Finding> lack_of_evidence(const JobFiles& files) {
  std::set<std::string> starting;
  for (const JobLog& log : files.logs) {
    for (const CommunicatorMember& member : log.members) {
      if (!member.is_ready) starting.insert(member.host);
    }
  }
  const auto has_calls = [](const Trace& trace) { return !trace.calls.empty(); };
  if (std::ranges::any_of(files.traces, has_calls)) return std::nullopt;
  if (starting.empty()) return make_finding(Reason::hang_undecided, {{"has_no_calls", true}});
  return make_finding(Reason::hang_undecided,
                      {{"starting_hosts", EvidenceValue::Texts(starting.begin(), starting.end())}});
}

/// Logs are not compared by time, as hosts' clocks differ.
void note_first_errors(const JobFiles& files, Report& report) {
  constexpr std::size_t kMostNoted = 3;
  std::size_t noted = 0;
  for (const JobLog& log : files.logs) {
    if (log.first_error.empty() || ++noted > kMostNoted) continue;
    report.findings.push_back(
        make_finding(Reason::first_logged_error, {{"file", log.file}, {"error", log.first_error}}));
  }
}

std::string diagnose_command(const std::vector<std::string>& hosts) {
  const bool are_usable = hosts.size() > 1 && std::ranges::all_of(hosts, is_plain_host_name);
  return fmt::format(
      "srun --nodelist {} --ntasks-per-node 1 --exclusive collbench diagnose --ranks-per-host auto",
      are_usable ? "'" + host_list(hosts) + "'" : "HOSTS");
}

bool drains(const Finding& finding) {
  if (finding.severity != Severity::error || evidence_as<bool>(finding.evidence, "is_uncertain")) {
    return false;
  }
  const std::optional<Reason> reason = reason_of(finding);
  if (reason == Reason::rank_failed) return evidence_as<bool>(finding.evidence, "may_be_hardware");
  return reason != Reason::calls_differ && reason != Reason::call_order_differs;
}

void name_hosts(Report& report) {
  std::map<std::int64_t, const std::string*> host_of;
  std::set<std::string> all;
  for (const RankInfo& rank : report.ranks) host_of[rank.rank] = &*all.insert(rank.host).first;
  const auto add_hosts = [&](const auto& ranks, std::vector<std::string>& hosts) {
    std::set<std::string> distinct(hosts.begin(), hosts.end());
    for (const auto rank : ranks) {
      if (const auto found = host_of.find(rank); found != host_of.end()) {
        distinct.insert(*found->second);
      }
    }
    hosts.assign(distinct.begin(), distinct.end());
    std::ranges::sort(hosts, host_order);
  };
  std::vector<std::string>& drain = report.postmortem->drain;
  for (Finding& finding : report.findings) {
    add_hosts(finding.ranks, finding.hosts);
    add_hosts(evidence_as<EvidenceValue::Numbers>(finding.evidence, "affected_ranks"),
              finding.affected_hosts);
    if (drains(finding)) append(drain, finding.hosts);
    if (subject_of(finding).type != SubjectType::rank && finding.severity == Severity::error) {
      std::vector<std::string> to_test = finding.affected_hosts;
      append(to_test, finding.hosts);
      finding.evidence["command"] = diagnose_command(to_test);
    }
  }
  add_hosts(std::vector<int>(), drain);
  // Most hosts do not fail at once: such a fault is the program's or the fabric's.
  if (drain.size() > 2 && 2 * drain.size() > all.size()) drain.clear();
}

}  // namespace

Report examine_job(JobFiles files) {
  Report report;
  report.run.command = "postmortem";
  report.postmortem = Postmortem();
  const int world_size = world_size_of(files);
  report.run.world_size = world_size;
  report.ranks = roster_of(files, world_size);
  describe_files(files, report);

  const JobCalls recorded = examine_stop(files, report);
  const std::vector<Trace*> traces = traces_by_rank(files, TraceKind::profiler, world_size);
  const JobCalls profiled({traces.begin(), traces.end()});
  measure_communication(profiled, *report.postmortem);
  report.postmortem->groups = groups_of(recorded.ranks().empty() ? profiled : recorded);

  if (has_errors(report)) {
    note_first_errors(files, report);
  } else if (std::optional<Finding> lack = lack_of_evidence(files)) {
    report.findings.push_back(std::move(*lack));
    note_first_errors(files, report);
  } else {
    const bool are_dumps_more = recorded.ranks().size() > 2 * profiled.ranks().size();
    append(report.findings, find_stragglers(are_dumps_more ? recorded : profiled));
  }
  name_hosts(report);
  if (world_size == 0) report.run.world_size.reset();
  set_status(report);
  return report;
}

}  // namespace collbench
