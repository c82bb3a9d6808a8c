#include "collectives/diagnose/pair_stage.hpp"

#include <bit>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/figures.hpp"
#include "collectives/core/files.hpp"
#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/probe/adapter_names.hpp"
#include "collectives/diagnose/probe/batch.hpp"
#include "collectives/diagnose/topology/placement.hpp"
#include "collectives/diagnose/topology/slurm_address.hpp"

namespace collbench {

void fields(auto& wire, SlurmAddress& it) { wire(it.host, it.address, it.pattern); }

namespace {

using Rows = std::vector<PairMeasurement>;

/// Rounds take about equally long.
std::string time_left_text(Seconds elapsed, int done, int total) {
  if (done == 0 || done >= total) return {};
  return fmt::format("; about {} left", format_estimate(elapsed / done * (total - done)));
}

/// Empty on all ranks but 0.
Topology gather_slurm_topology(const Job& job) {
  const SlurmAddress own{job.settings.host_name,
                         environment_variable("SLURM_TOPOLOGY_ADDR").value_or(""),
                         environment_variable("SLURM_TOPOLOGY_ADDR_PATTERN").value_or("")};
  std::vector<SlurmAddress> addresses;
  for (std::optional<SlurmAddress>& address : job.session.gather(own)) {
    if (address && !job.settings.virtual_hosts) addresses.push_back(std::move(*address));
  }
  return topology_from_slurm(addresses);
}

bool any_has(std::span<const PairMeasurement> rows, PairStatus status) {
  return std::ranges::count(rows, status, &PairMeasurement::status) > 0;
}

class PairStage {
 public:
  PairStage(Job& job, Prober& prober, const PairStageOptions& options)
      : job_(job), prober_(prober), options_(options) {
    job_.edit_report([&](Report& report) {
      topology_.attachments = ranks_ = attachments_of(report);
      node_names_ = report.run.node_names;
    });
  }

  void run(const Topology& fabric) {
    const Deadline end = deadline_in(options_.duration.value_or(Seconds(0)));
    job_.show("choosing the probe size");
    PairProber prober = prober_for(options_.probe);
    const TrialOutcome trial = prober.run_trial();
    locate_ranks(trial, fabric);
    PlanOptions plan = options_.plan;
    run_pass(prober, plan, trial.failures, /*is_kept=*/true);
    if (!plan.inside_hosts && job_.cluster.backend.uses_gpus) probe_inside_hosts();
    while (Clock::now() < end) {
      ++plan.seed;
      plan.rounds_before = last_round_;
      run_further_pass(prober, plan, end);
    }
  }

 private:
  PairProber prober_for(const ProbeOptions& options) {
    return {job_.session, prober_, ranks_, options, next_link_id_};
  }

  void locate_ranks(const TrialOutcome& trial, const Topology& fabric) {
    name_adapters(topology_.attachments, trial);
    if (!fabric.attachments.empty()) {
      topology_ = place_in(fabric, topology_.attachments, node_names_);
    }
    const bool over_nvlink = std::ranges::any_of(
        trial.adapters, [](const auto& rank) { return rank.second.over_nvlink; });
    job_.edit_report([&](Report& report) {
      report.topology = topology_;
      if (options_.plan.inside_hosts) return;
      report.diagnosis->path = over_nvlink ? ProbePath::nvlink : ProbePath::network;
      if (over_nvlink) report.findings.push_back(make_finding(Reason::adapters_untested));
    });
  }

  void probe_inside_hosts() {
    ProbeOptions probe = options_.probe;
    PlanOptions plan = options_.plan;
    probe.inside_hosts = plan.inside_hosts = true;
    probe.test = kInsideTest;
    if (Scheduler(topology_, plan).screening_rounds() == 0) return;
    PairProber prober = prober_for(probe);
    run_pass(prober, plan, prober.run_trial().failures, /*is_kept=*/true);
  }

  /// Adds to `rows`, round by round, until the plan or the time is at its end.
  Rows run_pass(PairProber& prober, const PlanOptions& plan, Rows rows, bool is_kept,
                Deadline end = Deadline::max()) {
    if (is_kept) keep(rows);
    Scheduler scheduler(topology_, plan);
    const Clock::time_point start = Clock::now();
    for (int number = 1; Clock::now() < end; ++number) {
      job_.session.progress().enter(Phase::reporting);
      const std::optional<Round> round = scheduler.next(rows);
      if (!round) break;
      job_.show(round->retest
                    ? "retesting suspects"
                    : fmt::format("pairs{}: round {} of {}{}", plan.inside_hosts ? " of ranks" : "",
                                  number, scheduler.screening_rounds(),
                                  time_left_text(Clock::now() - start, number - 1,
                                                 scheduler.screening_rounds())));
      Rows measured = prober.run(*round);
      last_round_ = std::max(last_round_, round->number);
      if (is_kept) keep(measured);
      append(rows, std::move(measured));
    }
    // A library with a call still pending may never finish shutting down.
    job_.skip_teardown |= any_has(rows, PairStatus::dead);
    return rows;
  }

  /// Once the report is full, a pass is kept only if its verdict differs from that of the pass
  /// before, which dates the change.
  void run_further_pass(PairProber& prober, const PlanOptions& plan, Deadline end) {
    constexpr std::size_t kMostRowsKept = 2'000'000;
    const bool has_room = rows_kept_ < kMostRowsKept;
    Report pass{.pairs = run_pass(prober, plan, {}, has_room, end),
                .diagnosis = Diagnosis{.threshold = plan.threshold},
                .topology = topology_};
    if (has_room) return;
    judge_pairs(pass);
    std::set<std::pair<FindingKind, std::string>> verdict;
    for (const Finding& finding : pass.findings) {
      if (finding.severity != Severity::note) {
        verdict.emplace(finding.kind, subject_of(finding).name);
      }
    }
    if (std::exchange(last_verdict_, verdict) != verdict) keep(pass.pairs);
  }

  void keep(std::span<const PairMeasurement> rows) {
    constexpr unsigned kRoundsAlwaysCopied = 16;
    if (rows.empty()) return;
    job_.session.progress().enter(Phase::reporting);
    job_.edit_report(
        [&](Report& report) { report.pairs.insert(report.pairs.end(), rows.begin(), rows.end()); });
    rows_kept_ += rows.size();
    // Less often as the report grows, unless this is the first wrong data.
    const bool is_first_wrong =
        any_has(rows, PairStatus::wrong) && !std::exchange(has_wrong_, true);
    ++rounds_kept_;
    if (rounds_kept_ < kRoundsAlwaysCopied || std::has_single_bit(rounds_kept_) || is_first_wrong) {
      job_.copy_report_to_standby();
    }
  }

  Job& job_;
  Prober& prober_;
  const PairStageOptions& options_;
  std::vector<Attachment> ranks_;
  Topology topology_;
  Properties node_names_;
  std::uint32_t next_link_id_ = 1U << 30;  // above the ids that a run gives its communicators
  int last_round_ = 0;
  std::size_t rows_kept_ = 0;
  unsigned rounds_kept_ = 0;
  bool has_wrong_ = false;
  std::set<std::pair<FindingKind, std::string>> last_verdict_;
};

}  // namespace

void probe_pairs(Job& job, Prober& prober, const PairStageOptions& options) {
  const Topology from_slurm = gather_slurm_topology(job);
  if (!job.session.is_leader()) return follow_batches(job.session, prober);
  PairStage(job, prober, options).run(options.fabric != nullptr ? *options.fabric : from_slurm);
  end_batches(job.session);
}

}  // namespace collbench
