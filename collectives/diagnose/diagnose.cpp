#include "collectives/diagnose/diagnose.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "collectives/analysis/sweeps/ceiling_checks.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/utc_time.hpp"
#include "collectives/diagnose/blame/inside.hpp"
#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/pair_stage.hpp"
#include "collectives/diagnose/probe/all_reduce_stages.hpp"

namespace collbench {
namespace {

/// What suits a kind of backend.
struct Defaults {
  Seconds probe_timeout;  // NCCL takes seconds to connect two ranks
  std::uint64_t most_probe_bytes;
  std::uint64_t inside_bytes;
  std::uint64_t most_all_reduce_bytes;
};
constexpr Defaults kOnCpus{Seconds(4), 16 * kMiB, 4 * kMiB, 16 * kMiB};
constexpr Defaults kOnGpus{Seconds(30), 64 * kMiB, kGiB, kGiB};

void record(Report& report, const StageOutcome& outcome) {
  if (outcome.layout) report.layouts.push_back(*outcome.layout);
  append(report.results, outcome.results);
  append(report.pairs, outcome.insides);
  append(report.findings, outcome.findings);
}

void report_absent_ranks(Report& report, const Job& job) {
  const std::vector<int>& absent = job.cluster.absent_ranks;
  if (absent.empty()) return;
  report.findings.push_back(make_finding(Reason::never_joined,
                                         {{"timeout_s", job.settings.timeouts.start.count()},
                                          {"observer_rank", 0},
                                          {"job_went_on", true}},
                                         absent));
}

/// The ranks of the hosts that no error names or affects; on a lone host, the ranks that none
/// names.
std::vector<int> healthy_ranks(const Report& report, bool one_host) {
  std::set<std::string> hosts;
  std::set<int> ranks;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error || finding.kind == FindingKind::environment) continue;
    const bool concerns_all = finding.hosts.empty() && finding.ranks.empty() &&
                              subject_of(finding).type != SubjectType::network_switch;
    if (concerns_all) return {};
    hosts.insert(finding.affected_hosts.begin(), finding.affected_hosts.end());
    ranks.insert(finding.ranks.begin(), finding.ranks.end());
    if (!one_host) hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  std::vector<int> cleared;
  for (const RankInfo& rank : report.ranks) {
    if (!hosts.contains(rank.host) && !ranks.contains(rank.rank)) cleared.push_back(rank.rank);
  }
  return cleared;
}

/// What the usual pair moves in a tenth of a second.
std::uint64_t bytes_to_fill_the_links(const Report& report) {
  std::vector<double> speeds;
  for (const PairMeasurement& pair : report.pairs) {
    if (!is_inside_host(pair) && pair.test != kInsideTest) {
      speeds.push_back(pair.bandwidth_gbytes_s.value_or(0));
    }
  }
  return std::max(std::bit_floor(static_cast<std::uint64_t>(upper_median(speeds) * 1e8)),
                  64 * kKiB);
}

class ClusterDiagnosis {
 public:
  ClusterDiagnosis(Job& job, const DiagnoseSettings& settings)
      : job_(job),
        settings_(settings),
        defaults_(job.cluster.backend.uses_gpus ? kOnGpus : kOnCpus),
        prober_(job.device, job.backend, job.session.progress(), job.session.rank(),
                probe_timeout()) {}

  void run() {
    job_.edit_report([&](Report& report) { begin(report); });
    job_.open_report();
    reserve_all_reduce(job_.session, job_.runner, fitting(defaults_.most_all_reduce_bytes));
    test_inside_hosts();
    probe_pairs(job_, prober_, options_);
    job_.edit_report(judge_pairs);
    job_.copy_report_to_standby();
    test_whole_cluster();
    job_.edit_report(update_drain_list);
  }

 private:
  /// Within the watchdog's time-out, or a dead link would end the job.
  Seconds probe_timeout() const {
    return settings_.probe_timeout.value_or(
        std::min(defaults_.probe_timeout, job_.settings.timeouts.progress / 2));
  }

  /// No stage holds more than eight buffers.
  std::uint64_t room_bytes() const {
    return std::max(std::bit_floor(job_.cluster.memory_per_rank_bytes / 8), kKiB);
  }

  /// A small --probe-size also limits the sizes of the other stages.
  std::uint64_t fitting(std::uint64_t bytes) const {
    return std::min(
        {bytes, room_bytes(), 16 * std::bit_floor(settings_.probe_bytes.value_or(bytes))});
  }

  bool is_one_host() const { return std::ranges::max(job_.cluster.host_of_rank) == 0; }

  /// Between CPU ranks of one machine there is no link: a probe times caches and the scheduler.
  double default_threshold() const {
    const bool one_machine = is_one_host() || job_.settings.virtual_hosts;
    return one_machine && !job_.cluster.backend.uses_gpus ? 0.5 : Diagnosis().threshold;
  }

  void begin(Report& report) {
    roster_ = report.ranks;
    const auto hosts = static_cast<std::size_t>(std::ranges::max(job_.cluster.host_of_rank)) + 1;
    PlanOptions& plan = options_.plan = {
        .inside_hosts = is_one_host(),
        .depth = settings_.depth.value_or(default_depth(is_one_host() ? roster_.size() : hosts)),
        .threshold = settings_.threshold.value_or(default_threshold()),
        .seed = settings_.seed};
    options_.probe = {.inside_hosts = plan.inside_hosts,
                      .test = PairMeasurement().test,
                      .bytes = settings_.probe_bytes,
                      .most_bytes = std::min(defaults_.most_probe_bytes, room_bytes()),
                      .lengthens_samples = job_.cluster.backend.uses_gpus || !settings_.probe_bytes,
                      .seed = settings_.seed,
                      .started_at = parse_time(report.run.started_at.value()).value().utc};
    options_.duration = settings_.duration;
    options_.fabric = settings_.topology ? &*settings_.topology : nullptr;
    report.diagnosis = {std::string(name_in(kDepths, plan.depth)), plan.threshold};
    report_absent_ranks(report, job_);
  }

  void test_inside_hosts() {
    job_.show("all_reduce inside each host");
    const StageOutcome outcome =
        reduce_inside_hosts(job_.session, job_.runner, roster_, fitting(defaults_.inside_bytes),
                            options_.plan.threshold, settings_.seed);
    job_.edit_report([&](Report& report) { record(report, outcome); });
    job_.copy_report_to_standby();
  }

  void test_whole_cluster() {
    Layout layout;
    std::uint64_t bytes = 0;
    job_.edit_report([&](Report& report) {
      const std::vector<int> ranks = healthy_ranks(report, is_one_host());
      // Under another name, so that no dashboard takes a part for the whole.
      layout = {std::ssize(ranks) == job_.session.world_size() ? "world" : "cleared", {ranks}};
      bytes = fitting(std::min(bytes_to_fill_the_links(report), defaults_.most_all_reduce_bytes));
    });
    job_.show("all_reduce across the cluster");
    const StageOutcome outcome =
        reduce_across(job_.session, job_.runner, layout, bytes, settings_.seed);
    job_.edit_report([&](Report& report) {
      record(report, outcome);
      if (!outcome.layout) report.findings.push_back(make_finding(Reason::too_few_healthy_ranks));
    });
  }

  Job& job_;
  const DiagnoseSettings& settings_;
  const Defaults& defaults_;
  Prober prober_;
  // On rank 0.
  std::vector<RankInfo> roster_;
  PairStageOptions options_;
};

}  // namespace

void diagnose_cluster(Job& job, const DiagnoseSettings& settings) {
  ClusterDiagnosis(job, settings).run();
}

void judge_bandwidth(Report& report, std::vector<Expectation> expectations) {
  append(report.findings, check_ceilings(report));
  if (report.results.empty() || report.results.back().key.layout == "node") return;
  // The healthy hosts stand for the world, and a lone host for both the world and a node.
  std::vector<Result> results = report.results;
  results.back().key.layout = "world";
  for (Expectation& expectation : expectations) {
    if (report.hosts.size() == 1) expectation.layout = "world";
  }
  judge_expectations(report, expectations, results);
}

}  // namespace collbench
