#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "collectives/analysis/sweeps/plateau.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/utc_time.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/settled_pairs.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

constexpr double kMicro = 1e-6;
constexpr double kGiga = 1e9;

/// Label names that the series use, or that mean something to Prometheus.
constexpr std::array<std::string_view, 26> kReservedLabels{
    "backend", "bytes",   "case_id",  "collective", "dtype",     "from",      "from_rank",
    "host",    "kind",    "layout",   "le",         "op",        "placement", "quantile",
    "rail",    "report",  "severity", "statistic",  "status",    "strategy",  "test",
    "to",      "to_rank", "tool",     "version",    "world_size"};

/// `,name="value"`, or nothing for an empty value, which Prometheus takes as absent.
std::string label(std::string_view name, std::string_view value) {
  if (value.empty()) return {};
  std::string text = fmt::format(",{}=\"", name);
  for (const char c : one_line(value)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

template <class T>
std::string label(std::string_view name, const std::optional<T>& value) {
  return value ? label(name, fmt::format("{}", *value)) : "";
}

std::string label_name(std::string_view text) {
  std::string name = lowercase(text);
  std::ranges::replace_if(
      name, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  const bool reserved = std::ranges::find(kReservedLabels, name) != kReservedLabels.end();
  return reserved || name.empty() || name[0] < 'a' ? "label_" + name : name;
}

std::string run_labels(const RunInfo& run) {
  std::string labels = label("backend", run.backend) + label("world_size", run.world_size);
  std::set<std::string> used;
  if (run.command == "postmortem") used = {"rank", "group", "group_size"};
  for (const auto& [key, value] : run.labels) {
    std::string name = label_name(key);
    while (!used.insert(name).second) name += '_';
    labels += label(name, value);
  }
  return labels;
}

/// Gauges, each with its series together as the text format requires.
class Exposition {
 public:
  /// Labels for every later series.
  void start_report(std::string labels) { common_ = std::move(labels); }

  /// Leaves out a value that is unknown, and a second one for the same series.
  void add(std::string_view name, std::string_view help, const std::string& labels,
           std::optional<double> value, double unit = 1) {
    if (!value || !std::isfinite(*value * unit)) return;
    const std::string all = common_ + labels;
    const std::string series =
        fmt::format("collbench_{}{}", name, all.empty() ? "" : "{" + all.substr(1) + "}");
    // A diagnosis has millions of settled pairs, which are all different.
    if (!name.starts_with("pair_") && !seen_.insert(series).second) return;
    auto metric = std::ranges::find(metrics_, name, &Metric::name);
    if (metric == metrics_.end()) {
      const auto head =
          fmt::format("# HELP collbench_{0} {1}\n# TYPE collbench_{0} gauge\n", name, help);
      metric = metrics_.insert(metric, {name, head});
    }
    metric->text += fmt::format("{} {:.12g}\n", series, *value * unit);
  }

  std::string text() const {
    std::size_t bytes = 0;
    for (const Metric& metric : metrics_) bytes += metric.text.size();
    std::string all;
    all.reserve(bytes);
    for (const Metric& metric : metrics_) all += metric.text;
    return all;
  }

 private:
  struct Metric {
    std::string_view name;
    std::string text;
  };

  std::string common_;
  std::vector<Metric> metrics_;
  std::unordered_set<std::string> seen_;
};

template <class Items, class Value, class Field>
double count_of(const Items& items, Value value, Field field) {
  return static_cast<double>(std::ranges::count(items, value, field));
}

void add_run(Exposition& out, const Report& report) {
  const RunInfo& run = report.run;
  out.add("run_passed", "1 if the run ended and passed.", "", passed(report));
  for (const auto& row : kStatuses) {
    out.add("run_status", "1 for the run's status, 0 for the others.", label("status", row.name),
            row.value == report.status);
  }
  out.add("run_exit_code", "The run's exit code.", "", report.exit_code);
  out.add("run_start_timestamp_seconds", "When the run started.", "", start_time_s(report));
  out.add("run_duration_seconds", "How long the run took.", "", run.duration_s);
  out.add("run_info", "The tool that measured.",
          label("tool", run.tool) + label("version", run.tool_version), 1);
  for (const auto& row : kResultStatuses) {
    out.add("cases", "The number of cases.", label("status", row.name),
            count_of(report.results, row.value, &Result::status));
  }
  for (const auto& row : kSeverities) {
    out.add("findings", "The number of findings.", label("severity", row.name),
            count_of(report.findings, row.value, &Finding::severity));
  }
  std::map<std::string, double> kinds;
  for (const Finding& finding : report.findings) {
    ++kinds[label("kind", name_in(kFindingKinds, finding.kind)) +
            label("severity", name_in(kSeverities, finding.severity))];
  }
  for (const auto& [labels, count] : kinds) {
    out.add("findings_by_kind", "The number of findings of each kind that was seen.", labels,
            count);
  }
}

void add_libraries(Exposition& out, const RunInfo& run) {
  // A label of the user's keeps its name.
  std::string own = "library";
  while (run_labels(run).find("," + own + "=\"") != std::string::npos) own += '_';
  for (const auto& [name, version] : run.libraries) {
    out.add("library_info", "A library that the run used.",
            label(own, name) + label("version", version), 1);
  }
}

void add_slowdown(Exposition& out, const Report& report) {
  std::optional<WrittenTime> earliest;
  for (const Finding& finding : report.findings) {
    const auto start = parse_time(finding.at.value_or(""));
    if (reason_of(finding) != Reason::case_regressed || !start) continue;
    if (!earliest || start->utc < earliest->utc) earliest = start;
  }
  if (!earliest) return;
  out.add("regression_start_timestamp_seconds", "When the first slow run started.", "",
          Seconds(earliest->utc.time_since_epoch()).count());
}

void add_result(Exposition& out, const Result& result) {
  if (result.status == ResultStatus::skipped) return;
  const CaseKey& key = result.key;
  std::string labels = label("case_id", result.case_id) + label("collective", key.collective) +
                       label("op", key.op) + label("dtype", key.dtype) + label("bytes", key.bytes);
  if (key.in_place) labels += label("placement", *key.in_place ? "in" : "out");
  labels += label("layout", key.layout) + label("strategy", key.strategy);

  out.add("case_failed", "1 if the case was wrong, hung or failed.", labels, failed(result));
  if (failed(result)) return;  // the speed of a wrong answer belongs on no dashboard
  const TimeStatistics& time = result.time_us;
  out.add("case_time_seconds", "Time per call: the median, or another tool's mean.", labels,
          time.typical(), kMicro);
  for (const auto& [name, time_us] : {std::pair("ci_low", time.ci_low),
                                      {"ci_high", time.ci_high},
                                      {"p95", time.p95},
                                      {"p99", time.p99}}) {
    out.add("case_time_spread_seconds", "The median's 95% interval, and the tails.",
            labels + label("statistic", name), time_us, kMicro);
  }
  out.add("case_algbw_bytes_per_second", "Size over time.", labels, result.algbw_gbytes_s, kGiga);
  out.add("case_busbw_bytes_per_second", "Bus bandwidth.", labels, result.busbw_gbytes_s, kGiga);
  out.add("ceiling_ratio", "Bus bandwidth over the most that the links allow.", labels,
          share_of_ceiling(result));
  out.add("case_overlap_ratio", "The share of the call that hides behind compute.", labels,
          result.overlap);
}

void add_comparison(Exposition& out, const Comparison& comparison) {
  for (const auto& row : kCaseVerdicts) {
    out.add("compared_cases", "The number of compared cases.", label("status", row.name),
            count_of(comparison.cases, row.value, &CaseComparison::verdict));
  }
  for (const CaseComparison& compared : comparison.cases) {
    if (!compared.change) continue;
    const std::string labels = label("case_id", compared.case_id);
    out.add("case_regressed", "1 if the case is slower than both threshold and noise allow.",
            labels, compared.verdict == CaseVerdict::regressed);
    out.add("case_change_ratio", "The change in time: 0.3 is 30% slower than the baseline.", labels,
            compared.change);
    out.add("case_detectable_slowdown_ratio", "The smallest change that would be a regression.",
            labels, compared.detectable_slowdown);
  }
}

void add_postmortem(Exposition& out, const Report& report) {
  const Postmortem& postmortem = *report.postmortem;
  for (const std::string& host : postmortem.drain) {
    out.add("job_host_drain", "1 if postmortem blames the host.", label("host", host), 1);
  }
  for (const Finding& finding : report.findings) {
    const std::string kind = label("kind", name_in(kFindingKinds, finding.kind));
    for (const int rank : finding.ranks) {
      out.add("job_culprit", "1 for a rank that hung or slowed the job.",
              kind + label("rank", std::to_string(rank)), 1);
    }
  }
  out.add("job_waiting_ranks", "The number of ranks that only waited.", "",
          static_cast<double>(postmortem.waiting_ranks.size()));
  out.add("job_exposed_communication_seconds", "Traced communication that compute did not hide.",
          "", postmortem.exposed_us, kMicro);
  for (const CollectiveUse& use : postmortem.collectives) {
    out.add("job_busbw_bytes_per_second", "The bus bandwidth of the job's traced calls.",
            label("collective", use.collective) + label("group", use.group) +
                label("group_size", use.group_size),
            use.busbw_gbytes_s, kGiga);
  }
}

void add_workload(Exposition& out, const WorkloadSummary& workload) {
  if (workload.times != WorkloadTimes::measured) return;
  for (const WorkloadGroups& groups : workload.groups) {
    out.add("step_calls_seconds", "The time of a training step's calls in one kind of group.",
            label("layout", groups.name), groups.time_us, kMicro);
  }
}

void add_diagnosis(Exposition& out, const Report& report, const Diagnosis& diagnosis) {
  std::unordered_set<std::string_view> hosts;
  const auto add_host = [&](const std::string& host, bool drain) {
    if (!hosts.insert(host).second) return;
    out.add("host_drain", "1 if diagnose blames the host.", label("host", host), drain);
  };
  for (const std::string& host : diagnosis.drain) add_host(host, true);
  for (const RankInfo& rank : report.ranks) add_host(rank.host, false);
  for (const PairMeasurement* pair : settled_pairs(report)) {
    add_host(pair->from, false);
    add_host(pair->to, false);
    std::string labels = label("from", pair->from) + label("to", pair->to) +
                         label("rail", pair->rail) + label("test", pair->test);
    if (pair->from == pair->to) {
      labels += label("from_rank", pair->from_rank) + label("to_rank", pair->to_rank);
    }
    const bool sound = pair->status == PairStatus::passed || pair->status == PairStatus::unchecked;
    out.add("pair_failed", "1 if the data was wrong, or the link or its test died.", labels,
            !sound);
    if (!sound) continue;
    out.add("pair_bandwidth_bytes_per_second", "The best bandwidth seen.", labels,
            pair->bandwidth_gbytes_s, kGiga);
    out.add("pair_latency_seconds", "The latency.", labels, pair->latency_us, kMicro);
  }
}

}  // namespace

std::string render_prometheus(std::span<const Report> reports) {
  std::multiset<std::string> label_sets;
  for (const Report& report : reports) label_sets.insert(run_labels(report.run));
  const std::vector<std::string> names = report_names(reports);

  Exposition out;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const Report& report = reports[i];
    // A name changes from run to run, so it is added only where nothing else tells them apart.
    const std::string labels = run_labels(report.run);
    out.start_report(label_sets.count(labels) > 1 ? labels + label("report", names[i]) : labels);
    add_run(out, report);
    add_libraries(out, report.run);
    add_slowdown(out, report);
    for (const Result& result : report.results) add_result(out, result);
    if (report.comparison) add_comparison(out, *report.comparison);
    if (report.postmortem) add_postmortem(out, report);
    if (report.workload) add_workload(out, *report.workload);
    if (report.diagnosis) add_diagnosis(out, report, *report.diagnosis);
  }
  return out.text();
}

}  // namespace collbench
