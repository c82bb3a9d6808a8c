#pragma once

#include <concepts>
#include <type_traits>

#include "collectives/results/report.hpp"

// The names and order of the JSON report's fields, once for both writing and reading.
// `each_field(record, field)` calls `field(name, member)`, with kRequired after those members that
// a file may not leave out, and kOmittedIfEmpty after those that are written only when they have a
// value. configs/report.schema.json describes the same fields.

namespace collbench::json {

enum class Presence : std::uint8_t { optional, required, omitted_if_empty };
inline constexpr Presence kRequired = Presence::required;
inline constexpr Presence kOmittedIfEmpty = Presence::omitted_if_empty;

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

constexpr const auto& names_of(Status) { return kStatuses; }
constexpr const auto& names_of(ResultStatus) { return kResultStatuses; }
constexpr const auto& names_of(Severity) { return kSeverities; }
constexpr const auto& names_of(FindingKind) { return kFindingKinds; }
constexpr const auto& names_of(SubjectType) { return kSubjectTypes; }
constexpr const auto& names_of(PairStatus) { return kPairStatuses; }
constexpr const auto& names_of(ProbeLoad) { return kProbeLoads; }
constexpr const auto& names_of(ProbePath) { return kProbePaths; }
constexpr const auto& names_of(Bottleneck) { return kBottlenecks; }
constexpr const auto& names_of(HealthVerdict) { return kHealthVerdicts; }
constexpr const auto& names_of(CaseVerdict) { return kCaseVerdicts; }

/// The field `schema_version`, which belongs to the file and is no member of Report.
struct SchemaVersion {};

void each_field(Is<RunInfo> auto& run, auto&& field) {
  field("backend", run.backend);
  field("world_size", run.world_size);
  field("started_at", run.started_at);
  field("labels", run.labels);
  field("tool", run.tool);
  field("tool_version", run.tool_version);
  field("command", run.command);
  field("backend_reason", run.backend_reason);
  field("launcher", run.launcher);
  field("duration_s", run.duration_s);
  field("passes", run.passes);
  field("source", run.source);
  field("settings", run.settings);
  field("libraries", run.libraries);
  field("variables", run.variables);
  field("node_names", run.node_names);
}

void each_field(Is<Affinity> auto& affinity, auto&& field) {
  field("cpu_numa_nodes", affinity.cpu_numa_nodes);
  field("gpu_numa_node", affinity.gpu_numa_node);
  field("adapters", affinity.adapters);
  field("adapter_numa_node", affinity.adapter_numa_node);
}

void each_field(Is<RankInfo> auto& rank, auto&& field) {
  field("rank", rank.rank, kRequired);
  field("host", rank.host, kRequired);
  field("local_rank", rank.local_rank);
  field("gpu", rank.gpu);
  field("gpu_uuid", rank.gpu_uuid);
  field("pci_address", rank.pci_address);
  field("driver", rank.driver);
  field("affinity", rank.affinity);
}

void each_field(Is<Transport> auto& transport, auto&& field) {
  field("networks", transport.networks);
  field("network_connections", transport.network_connections);
  field("gpu_direct_connections", transport.gpu_direct_connections);
  field("sockets", transport.sockets);
  field("peer_to_peer", transport.peer_to_peer);
  field("shared_memory", transport.shared_memory);
  field("nvls", transport.nvls);
  field("multi_node_nvlink", transport.multi_node_nvlink);
}

void each_field(Is<PciDevice> auto& pci, auto&& field) {
  field("address", pci.address);
  field("bridges", pci.bridges);
  field("numa_node", pci.numa_node);
  field("width", pci.width);
  field("generation", pci.generation);
  field("max_width", pci.max_width);
  field("max_generation", pci.max_generation);
  field("replays", pci.replays);
  field("acs_bridges", pci.acs_bridges);
}

void each_field(Is<Nvlinks> auto& links, auto&& field) {
  field("count", links.count);
  field("active", links.active);
  field("to_switch", links.to_switch);
  field("peers", links.peers);
  field("errors", links.errors);
  field("recoveries", links.recoveries);
}

void each_field(Is<GpuState> auto& gpu, auto&& field) {
  field("index", gpu.index, kRequired);
  field("name", gpu.name);
  field("uuid", gpu.uuid);
  field("serial", gpu.serial);
  field("vbios", gpu.vbios);
  field("compute_capability", gpu.compute_capability);
  field("pci", gpu.pci);
  field("nvlinks", gpu.nvlinks);
  field("fabric", gpu.fabric);
  field("clique", gpu.clique);
  field("mig", gpu.mig);
  field("in_use", gpu.in_use);
  field("is_read", gpu.is_read);
  field("lost", gpu.lost);
  field("uncorrected_ecc_errors", gpu.uncorrected_ecc_errors);
  field("row_remapping", gpu.row_remapping);
  field("recovery_action", gpu.recovery_action);
  field("throttling", gpu.throttling);
  field("throttled_share", gpu.throttled_share);
  field("xids", gpu.xids);
}

void each_field(Is<Adapter> auto& adapter, auto&& field) {
  field("name", adapter.name, kRequired);
  field("rdma", adapter.rdma);
  field("active", adapter.active);
  field("link_layer", adapter.link_layer);
  field("rate_gbytes_s", adapter.rate_gbytes_s);
  field("pci", adapter.pci);
}

void each_field(Is<Hardware> auto& hardware, auto&& field) {
  field("gpus", hardware.gpus);
  field("adapters", hardware.adapters);
  field("gpu_direct", hardware.gpu_direct);
  field("virtual_machine", hardware.virtual_machine);
  field("nvml_error", hardware.nvml_error);
  field("watched_s", hardware.watched_s);
}

void each_field(Is<HostInfo> auto& host, auto&& field) {
  field("name", host.name, kRequired);
  field("facts", host.facts);
  field("transport", host.transport);
  field("hardware", host.hardware);
}

void each_field(Is<Layout> auto& layout, auto&& field) {
  field("name", layout.name, kRequired);
  field("groups", layout.groups);
  field("setup_us", layout.setup_us);
}

void each_field(Is<TimeStatistics> auto& time, auto&& field) {
  field("median", time.median);
  field("ci_low", time.ci_low);
  field("ci_high", time.ci_high);
  field("mean", time.mean);
  field("min", time.min);
  field("p95", time.p95);
  field("p99", time.p99);
  field("max", time.max);
}

void each_field(Is<GroupResult> auto& group, auto&& field) {
  field("index", group.index, kRequired);
  field("median_us", group.median_us);
  field("size", group.size);
  field("busbw_gbytes_s", group.busbw_gbytes_s);
}

void each_field(Is<RankMeans> auto& means, auto&& field) {
  field("first", means.first);
  field("mean", means.mean);
  field("fastest", means.fastest);
  field("slowest", means.slowest);
}

void each_field(Is<PhaseTime> auto& phase, auto&& field) {
  field("name", phase.name, kRequired);
  field("median_us", phase.median_us);
}

void each_field(Is<Numerics> auto& numerics, auto&& field) {
  field("max_abs_error", numerics.max_abs_error);
  field("max_rel_error", numerics.max_rel_error);
  field("error_to_bound", numerics.error_to_bound);
  field("positions", numerics.positions);
  field("ranks_agree", numerics.ranks_agree);
  field("repeatable", numerics.repeatable);
}

void each_field(Is<Result> auto& result, auto&& field) {
  field("case_id", result.case_id, kRequired);
  field("collective", result.key.collective, kRequired);
  field("op", result.key.op);
  field("dtype", result.key.dtype);
  field("bytes", result.key.bytes);
  field("count", result.count);
  field("in_place", result.key.in_place);
  field("root", result.key.root);
  field("mode", result.key.mode);
  field("strategy", result.key.strategy);
  field("skew", result.key.skew);
  field("bucket_bytes", result.key.bucket_bytes);
  field("model", result.key.model);
  field("data", result.key.data);
  field("misalign", result.key.misalign);
  field("graph", result.key.graph);
  field("registered", result.key.registered);
  field("symmetric", result.key.symmetric);
  field("layout", result.key.layout);
  field("group_size", result.group_size);
  field("support", result.support);
  field("emulation", result.emulation);
  field("status", result.status, kRequired);
  field("reason", result.reason);
  field("timing", result.timing);
  field("memory", result.memory);
  field("samples", result.samples);
  field("calls_per_sample", result.calls_per_sample);
  field("checked_calls", result.checked_calls);
  field("wrong_elements", result.wrong_elements);
  field("tolerance_ulps", result.tolerance_ulps);
  field("time_us", result.time_us);
  field("retests_us", result.retests_us);
  field("rank_means_us", result.rank_means_us);
  field("first_call_us", result.first_call_us);
  field("algbw_gbytes_s", result.algbw_gbytes_s);
  field("busbw_gbytes_s", result.busbw_gbytes_s);
  field("ceiling_gbytes_s", result.ceiling_gbytes_s);
  field("overlap", result.overlap);
  field("groups", result.groups);
  field("phases", result.phases);
  field("numerics", result.numerics);
}

void each_field(Is<Mismatch> auto& mismatch, auto&& field) {
  field("wrong_elements", mismatch.wrong_elements);
  field("rank", mismatch.rank);
  field("first_index", mismatch.first_index);
  field("expected", mismatch.expected);
  field("actual", mismatch.actual);
}

void each_field(Is<Subject> auto& subject, auto&& field) {
  field("type", subject.type, kRequired);
  field("name", subject.name);
}

void each_field(Is<Finding> auto& finding, auto&& field) {
  field("kind", finding.kind, kRequired);
  field("severity", finding.severity, kRequired);
  field("ranks", finding.ranks);
  field("hosts", finding.hosts);
  field("message", finding.message, kRequired);
  field("advice", finding.advice);
  field("case_id", finding.case_id);
  field("at", finding.at);
  field("mismatch", finding.mismatch);
  field("subject", finding.subject);
  field("affected_hosts", finding.affected_hosts);
  field("evidence", finding.evidence);
}

void each_field(Is<SweepSummary> auto& sweep, auto&& field) {
  field("sweep_id", sweep.sweep_id, kRequired);
  field("latency_floor_us", sweep.latency_floor_us);
  field("peak_algbw_gbytes_s", sweep.peak_algbw_gbytes_s);
  field("peak_busbw_gbytes_s", sweep.peak_busbw_gbytes_s);
  field("peak_bytes", sweep.peak_bytes);
  field("half_peak_bytes", sweep.half_peak_bytes);
}

void each_field(Is<SweepCeiling> auto& sweep, auto&& field) {
  field("sweep_id", sweep.sweep_id, kRequired);
  field("collective", sweep.collective);
  field("layout", sweep.layout);
  field("ceiling_gbytes_s", sweep.ceiling.gbytes_s);
  field("bottleneck", sweep.ceiling.bottleneck);
  field("basis", sweep.ceiling.basis);
  field("peak_busbw_gbytes_s", sweep.peak_busbw_gbytes_s);
  field("peak_bytes", sweep.peak_bytes);
  field("on_plateau", sweep.on_plateau);
  field("share", sweep.share);
}

void each_field(Is<ExpectationResult> auto& expectation, auto&& field) {
  field("rule", expectation.rule, kRequired);
  field("subject", expectation.subject);
  field("unit", expectation.unit);
  field("required", expectation.required);
  field("measured", expectation.measured);
  field("is_upper_limit", expectation.is_upper_limit);
  field("met", expectation.met, kRequired);
}

void each_field(Is<TimelinePoint> auto& point, auto&& field) {
  field("elapsed_s", point.elapsed_s, kRequired);
  field("cases", point.cases);
  field("speed", point.speed);
  field("lowest_speed", point.lowest_speed);
  field("wrong_cases", point.wrong_cases);
}

void each_field(Is<Health> auto& health, auto&& field) {
  field("verdict", health.verdict, kRequired);
  field("summary", health.summary);
}

void each_field(Is<StrategyTime> auto& time, auto&& field) {
  field("strategy", time.strategy, kRequired);
  field("bucket_bytes", time.bucket_bytes);
  field("step_us", time.step_us);
}

void each_field(Is<PatternSummary> auto& pattern, auto&& field) {
  field("pattern_id", pattern.pattern_id, kRequired);
  field("strategies", pattern.strategies);
  field("best", pattern.best);
  field("baseline", pattern.baseline);
  field("speedup", pattern.speedup);
  field("smallest_good_bucket_bytes", pattern.smallest_good_bucket_bytes);
}

void each_field(Is<Conclusions> auto& conclusions, auto&& field) {
  field("sweeps", conclusions.sweeps);
  field("patterns", conclusions.patterns);
}

void each_field(Is<PairMeasurement> auto& pair, auto&& field) {
  field("from", pair.from, kRequired);
  field("to", pair.to, kRequired);
  field("from_rank", pair.from_rank);
  field("to_rank", pair.to_rank);
  field("directed", pair.directed);
  field("rail", pair.rail);
  field("round", pair.round);
  field("retest", pair.retest);
  field("test", pair.test);
  field("status", pair.status, kRequired);
  field("bytes", pair.bytes);
  field("latency_us", pair.latency_us);
  field("bandwidth_gbytes_s", pair.bandwidth_gbytes_s);
  field("detail", pair.detail);
  field("timed_out", pair.timed_out);
  field("load", pair.load);
  field("at_s", pair.at_s, kOmittedIfEmpty);
  field("samples_us", pair.samples_us, kOmittedIfEmpty);
  field("messages", pair.messages, kOmittedIfEmpty);
  field("cpu_wait_us", pair.cpu_wait_us, kOmittedIfEmpty);
  field("retransmissions", pair.retransmissions, kOmittedIfEmpty);
  field("link_errors", pair.link_errors, kOmittedIfEmpty);
  field("loaded_latency_us", pair.loaded_latency_us, kOmittedIfEmpty);
}

void each_field(Is<Bisection> auto& bisection, auto&& field) {
  field("gbytes_s", bisection.gbytes_s);
  field("quiet_gbytes_s", bisection.quiet_gbytes_s);
  field("quiet_latency_us", bisection.quiet_latency_us);
  field("loaded_latency_us", bisection.loaded_latency_us);
}

void each_field(Is<Diagnosis> auto& diagnosis, auto&& field) {
  field("depth", diagnosis.depth);
  field("threshold", diagnosis.threshold);
  field("rounds", diagnosis.rounds);
  field("pairs_tested", diagnosis.pairs_tested);
  field("pairs_possible", diagnosis.pairs_possible);
  field("drain", diagnosis.drain);
  field("path", diagnosis.path);
  field("bisection", diagnosis.bisection);
}

void each_field(Is<Switch> auto& one, auto&& field) {
  field("name", one.name, kRequired);
  field("parents", one.parents);
  field("uplinks", one.uplinks);
}

void each_field(Is<Attachment> auto& attachment, auto&& field) {
  field("host", attachment.host, kRequired);
  field("rank", attachment.rank);
  field("adapter", attachment.adapter);
  field("guid", attachment.guid);
  field("leaf", attachment.leaf);
}

void each_field(Is<Topology> auto& topology, auto&& field) {
  field("source", topology.source);
  field("switches", topology.switches);
  field("attachments", topology.attachments);
  field("missing_hosts", topology.missing_hosts);
}

void each_field(Is<JobGroup> auto& group, auto&& field) {
  field("name", group.name, kRequired);
  field("description", group.description);
  field("ranks", group.ranks);
}

void each_field(Is<JobWait> auto& wait, auto&& field) {
  field("group", wait.group, kRequired);
  field("call", wait.call);
  field("ranks", wait.ranks);
  field("waits_for", wait.waits_for);
}

void each_field(Is<CollectiveUse> auto& use, auto&& field) {
  field("collective", use.collective, kRequired);
  field("group", use.group);
  field("group_size", use.group_size);
  field("calls", use.calls);
  field("bytes", use.bytes);
  field("time_us", use.time_us);
  field("algbw_gbytes_s", use.algbw_gbytes_s);
  field("busbw_gbytes_s", use.busbw_gbytes_s);
}

void each_field(Is<Postmortem> auto& postmortem, auto&& field) {
  field("dumps", postmortem.dumps);
  field("traces", postmortem.traces);
  field("logs", postmortem.logs);
  field("missing_ranks", postmortem.missing_ranks);
  field("waiting_ranks", postmortem.waiting_ranks);
  field("groups", postmortem.groups);
  field("waits", postmortem.waits);
  field("collectives", postmortem.collectives);
  field("traced_us", postmortem.traced_us);
  field("communication_us", postmortem.communication_us);
  field("exposed_us", postmortem.exposed_us);
  field("drain", postmortem.drain);
}

void each_field(Is<CaseComparison> auto& compared, auto&& field) {
  field("case_id", compared.case_id, kRequired);
  field("verdict", compared.verdict, kRequired);
  field("baseline_us", compared.baseline_us);
  field("new_us", compared.new_us);
  field("change", compared.change);
  field("detectable_slowdown", compared.detectable_slowdown);
  field("baseline_launches", compared.baseline_launches);
  field("new_launches", compared.new_launches);
}

void each_field(Is<EnvironmentChange> auto& change, auto&& field) {
  field("what", change.what, kRequired);
  field("before", change.before);
  field("after", change.after);
}

void each_field(Is<Comparison> auto& comparison, auto&& field) {
  field("threshold", comparison.threshold);
  field("new_files", comparison.new_files);
  field("baseline_files", comparison.baseline_files);
  field("left_out", comparison.left_out);
  field("cases", comparison.cases);
  field("changes", comparison.changes);
}

void each_field(Is<Report> auto& report, auto&& field) {
  const SchemaVersion version;
  field("schema_version", version, kRequired);
  field("status", report.status, kRequired);
  field("exit_code", report.exit_code, kRequired);
  field("run", report.run);
  field("ranks", report.ranks);
  field("hosts", report.hosts);
  field("layouts", report.layouts);
  field("results", report.results);
  field("findings", report.findings);
  field("conclusions", report.conclusions);
  field("ceilings", report.ceilings);
  field("expectations", report.expectations);
  field("timeline", report.timeline);
  field("health", report.health);
  field("pairs", report.pairs);
  field("diagnosis", report.diagnosis);
  field("topology", report.topology);
  field("postmortem", report.postmortem);
  field("comparison", report.comparison);
  field("history", report.history);
  field("side_by_side", report.side_by_side);
  field("tuning", report.tuning);
  field("workload", report.workload);
}

}  // namespace collbench::json
