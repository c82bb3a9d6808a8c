#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "collectives/core/text.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

std::string cell(std::string_view raw) {
  std::string text = one_line(raw);
  // A spreadsheet would run these as a formula.
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"") == text.npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

template <class Number>
requires std::is_arithmetic_v<Number> std::string cell(Number number) {
  return std::isfinite(number) ? fmt::format("{}", number) : "";
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return value ? cell(*value) : "";
}

// Each of these calls `column(name, value)` for one stretch of a row.

void columns(const Result& result, const auto& column) {
  const CaseKey& key = result.key;
  column("collective", key.collective);
  column("op", key.op);
  column("dtype", key.dtype);
  column("bytes", key.bytes);
  column("count", result.count);
  column("in_place", key.in_place);
  column("root", key.root);
  column("strategy", key.strategy);
  column("skew", key.skew);
  column("bucket_bytes", key.bucket_bytes);
  column("model", key.model);
  column("data", key.data);
  column("misalign", key.misalign);
  column("graph", key.graph);
  column("registered", key.registered);
  column("layout", key.layout);
  column("group_size", result.group_size);
  column("support", result.support);
  column("status", name_in(kResultStatuses, result.status));
  column("reason", result.reason);
  column("wrong_elements", result.wrong_elements);
  column("timing", result.timing);
  column("samples", result.samples);
  column("calls_per_sample", result.calls_per_sample);
  column("median_us", result.time_us.median);
  column("ci_low_us", result.time_us.ci_low);
  column("ci_high_us", result.time_us.ci_high);
  column("mean_us", result.time_us.mean);
  column("min_us", result.time_us.min);
  column("p95_us", result.time_us.p95);
  column("p99_us", result.time_us.p99);
  column("max_us", result.time_us.max);
  column("algbw_gbytes_s", result.algbw_gbytes_s);
  column("busbw_gbytes_s", result.busbw_gbytes_s);
}

void columns(const CaseComparison& compared, const auto& column) {
  column("verdict", name_in(kCaseVerdicts, compared.verdict));
  column("baseline_us", compared.baseline_us);
  column("new_us", compared.new_us);
  column("change", compared.change);
  column("detectable_slowdown", compared.detectable_slowdown);
}

void columns(const PairMeasurement& pair, const auto& column) {
  column("from", pair.from);
  column("to", pair.to);
  column("from_rank", pair.from_rank);
  column("to_rank", pair.to_rank);
  column("directed", pair.directed);
  column("rail", pair.rail);
  column("round", pair.round);
  column("retest", pair.retest);
  column("test", pair.test);
  column("pair_status", name_in(kPairStatuses, pair.status));
  column("pair_bytes", pair.bytes);
  column("latency_us", pair.latency_us);
  column("bandwidth_gbytes_s", pair.bandwidth_gbytes_s);
}

/// A line of a postmortem: a rank that is at fault or waits, or a host to drain.
struct JobPart {
  std::optional<int> rank;
  std::string host;
  std::string role;
  std::string cause;
};

void columns(const JobPart& part, const auto& column) {
  column("rank", part.rank);
  column("host", part.host);
  column("role", part.role);
  column("cause", part.cause);
}

std::vector<JobPart> job_parts(const Report& report) {
  std::map<int, std::string> hosts;
  for (const RankInfo& rank : report.ranks) hosts[rank.rank] = rank.host;
  std::vector<JobPart> parts;
  for (const Finding& finding : report.findings) {
    const auto cause = evidence_as<std::string>(finding.evidence, "reason");
    for (const int rank : finding.ranks) parts.push_back({rank, hosts[rank], "culprit", cause});
  }
  for (const std::string& host : report.postmortem->drain) parts.push_back({{}, host, "drain"});
  for (const int rank : report.postmortem->waiting_ranks) {
    parts.push_back({rank, hosts[rank], "waiting"});
  }
  return parts;
}

void columns(const Report& report, const auto& column) {
  column("report_status", name_in(kStatuses, report.status));
  column("exit_code", report.exit_code);
  column("tool", report.run.tool);
  column("backend", report.run.backend);
  column("world_size", report.run.world_size);
  column("started_at", report.run.started_at);
  column("source", report.run.source);
  column("labels", describe_properties(report.run.labels));
}

/// What only other tools' logs give.
struct LoggedCase {
  std::optional<std::string> mode;
  std::optional<std::string> memory;
};

void columns(const LoggedCase& logged, const auto& column) {
  column("mode", logged.mode);
  column("memory", logged.memory);
}

LoggedCase logged_case(const Result* result) {
  return result != nullptr ? LoggedCase{result->key.mode, result->memory} : LoggedCase();
}

bool has_logged_cases(const Report& report) {
  return std::ranges::any_of(report.results,
                             [](const Result& result) { return result.key.mode || result.memory; });
}

/// What only our own probes record.
struct ProbeRecord {
  const PairMeasurement* pair = nullptr;
};

void columns(const ProbeRecord& probe, const auto& column) {
  static const PairMeasurement kBlank;
  const PairMeasurement& pair = probe.pair != nullptr ? *probe.pair : kBlank;
  column("load", probe.pair != nullptr ? name_in(kProbeLoads, pair.load) : "");
  column("at_s", pair.at_s);
  column("samples_us", fmt::format("{}", fmt::join(pair.samples_us, " ")));
  column("messages", pair.messages);
  column("cpu_wait_us", pair.cpu_wait_us);
  column("retransmissions", pair.retransmissions);
  column("link_errors", pair.link_errors);
  column("loaded_latency_us", pair.loaded_latency_us);
}

bool has_probe_records(const Report& report) {
  return std::ranges::any_of(report.pairs, [](const PairMeasurement& pair) {
    return !pair.samples_us.empty() || pair.load != ProbeLoad::pairs;
  });
}

/// A comma and a name for each column.
template <class Record>
std::string titles() {
  std::string text;
  columns(Record(), [&](std::string_view name, const auto&) { text.append(1, ',') += name; });
  return text;
}

/// A comma and a value for each column; the values are empty for null.
template <class Record>
std::string cells(const Record* record) {
  std::string text;
  if (record == nullptr) {
    columns(Record(), [&](std::string_view, const auto&) { text += ','; });
  } else {
    columns(*record, [&](std::string_view, const auto& value) { text += "," + cell(value); });
  }
  return text;
}

struct CsvRow {
  std::string_view record;
  std::string_view case_id;
  const Result* result = nullptr;
  const CaseComparison* compared = nullptr;
  const PairMeasurement* pair = nullptr;
  JobPart job_part;
};

std::vector<CsvRow> lines_of(const Report& report) {
  std::vector<CsvRow> lines;
  std::unordered_map<std::string_view, std::size_t> places;
  for (const Result& result : report.results) {
    if (report.comparison) places.emplace(result.case_id, lines.size());
    lines.push_back({"case", result.case_id, &result});
  }
  if (report.comparison) {
    for (const CaseComparison& compared : report.comparison->cases) {
      const auto [place, is_new] = places.try_emplace(compared.case_id, lines.size());
      if (is_new) lines.push_back({"case", compared.case_id});
      lines[place->second].compared = &compared;
    }
  }
  for (const PairMeasurement& pair : report.pairs) {
    lines.push_back({.record = "pair", .pair = &pair});
  }
  for (JobPart& part : report.postmortem ? job_parts(report) : std::vector<JobPart>()) {
    lines.push_back({.record = "postmortem", .job_part = std::move(part)});
  }
  // A run that failed before its first case must not vanish.
  if (lines.empty()) lines.push_back({"report"});
  return lines;
}

}  // namespace

std::string render_csv(std::span<const Report> reports) {
  // The columns of comparisons, pairs, logs and probes come last, if some report has them.
  const bool comparisons =
      std::ranges::any_of(reports, [](const Report& r) { return r.comparison.has_value(); });
  const bool pairs = std::ranges::any_of(reports, [](const Report& r) { return !r.pairs.empty(); });
  const bool logs = std::ranges::any_of(reports, has_logged_cases);
  const bool probes = std::ranges::any_of(reports, has_probe_records);
  const bool jobs =
      std::ranges::any_of(reports, [](const Report& r) { return r.postmortem.has_value(); });
  const bool overlaps = std::ranges::any_of(reports, [](const Report& r) {
    return std::ranges::any_of(r.results,
                               [](const Result& one) { return one.overlap.has_value(); });
  });

  std::string text = "record,case_id" + titles<Result>() + titles<Report>();
  if (comparisons) text += titles<CaseComparison>();
  if (pairs) text += titles<PairMeasurement>();
  if (logs) text += titles<LoggedCase>();
  if (probes) text += titles<ProbeRecord>();
  if (jobs) text += titles<JobPart>();
  if (overlaps) text += ",overlap";
  text += '\n';
  for (const Report& report : reports) {
    const std::string run = cells(&report);
    for (const CsvRow& line : lines_of(report)) {
      text += fmt::format("{},{}{}{}", line.record, cell(line.case_id), cells(line.result), run);
      if (comparisons) text += cells(line.compared);
      if (pairs) text += cells(line.pair);
      if (const LoggedCase logged = logged_case(line.result); logs) text += cells(&logged);
      if (const ProbeRecord probe{line.pair}; probes) text += cells(&probe);
      if (jobs) text += cells(&line.job_part);
      if (overlaps) text += "," + (line.result != nullptr ? cell(line.result->overlap) : "");
      text += '\n';
    }
  }
  return text;
}

}  // namespace collbench
