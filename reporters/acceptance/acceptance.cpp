#include "reporters/acceptance/acceptance.hpp"

#include <algorithm>
#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/drain.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

/// Both runs of a cluster see its lasting faults, which are listed once.
Report all_faults(std::span<const Report> reports, const std::vector<std::string>& names) {
  Report all;
  std::set<std::string> seen;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    for (Finding finding : reports[i].findings) {
      // The inventory shows the hosts' differences.
      const bool is_shown_elsewhere =
          finding.severity == Severity::warning && reason_of(finding) == Reason::fact_differs;
      if (finding.severity == Severity::note || is_shown_elsewhere) continue;
      if (!seen.insert(message_of(finding)).second) continue;
      if (reports.size() > 1) finding.evidence.emplace("origin", names[i]);
      all.findings.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(all.findings, {}, &Finding::severity);
  return all;
}

std::string ceiling_note(const Report& report, const CaseKey& key) {
  const auto sweep = std::ranges::find(report.ceilings, sweep_id(key), &SweepCeiling::sweep_id);
  if (sweep == report.ceilings.end()) return {};
  const Ceiling& ceiling = sweep->ceiling;
  if (!ceiling.gbytes_s) return fmt::format("No ceiling is known: {}.", ceiling.basis);
  return fmt::format("The peak is {}, {:.1f}% of the ceiling of {}: {}.",
                     format_speed(sweep->peak_busbw_gbytes_s, 4), 100 * sweep->share.value_or(0),
                     format_speed(ceiling.gbytes_s, 4), ceiling.basis);
}

/// all_reduce on each layout, then the other collectives that training uses most, each once.
std::vector<Acceptance::Curve> key_curves(std::span<const Report> reports) {
  constexpr std::size_t kMostCurves = 5;
  constexpr std::array<std::string_view, 4> kCollectives{"all_reduce", "all_to_all", "all_gather",
                                                         "reduce_scatter"};
  std::vector<Acceptance::Curve> all;
  for (const Report& report : reports) {
    for (auto& results : results_by_table(report)) {
      const Result& first = *results.front();
      const auto has_bus = [](const Result* result) { return result->busbw_gbytes_s.has_value(); };
      if (std::ranges::count_if(results, has_bus) < 2 || first.key.data == "edge") continue;
      all.push_back(
          {&report, std::move(results), table_title(first), ceiling_note(report, first.key)});
    }
  }
  const auto key_of = [](const Acceptance::Curve& curve) -> const CaseKey& {
    return curve.results.front()->key;
  };
  const auto importance = [&](const Acceptance::Curve& curve) {
    return std::ranges::find(kCollectives, key_of(curve).collective);
  };
  std::ranges::stable_sort(all, {}, [&](const Acceptance::Curve& curve) {
    return std::pair(importance(curve), -std::ssize(curve.results));
  });
  std::vector<Acceptance::Curve> chosen;
  std::set<std::pair<std::string, std::string>> seen;
  for (Acceptance::Curve& curve : all) {
    const CaseKey& key = key_of(curve);
    const bool is_new =
        seen.emplace(key.collective, key.collective == "all_reduce" ? key.layout : "").second;
    if (is_new && chosen.size() < kMostCurves) chosen.push_back(std::move(curve));
  }
  return chosen;
}

std::string describe_cluster(std::span<const Report> reports) {
  std::set<std::string> hosts;
  std::set<std::string> days;
  std::set<std::pair<std::string, std::string>> gpus;
  for (const Report& report : reports) {
    if (report.run.started_at) days.insert(report.run.started_at->substr(0, 10));
    for (const HostInfo& host : report.hosts) hosts.insert(host.name);
    for (const RankInfo& rank : report.ranks) {
      hosts.insert(rank.host);
      if (rank.gpu_uuid) gpus.emplace(rank.host, *rank.gpu_uuid);
    }
  }
  std::string text =
      hosts.empty() ? "Hosts that the logs do not name" : counted(hosts.size(), "host");
  if (!gpus.empty()) text += " with " + counted(gpus.size(), "GPU");
  if (!hosts.empty()) {
    text += fmt::format(" ({})", host_list(std::vector(hosts.begin(), hosts.end())));
  }
  if (days.size() == 1) text += ", tested on " + *days.begin();
  if (days.size() > 1) text += fmt::format(", tested from {} to {}", *days.begin(), *days.rbegin());
  return text + ".";
}

Table source_table(std::span<const Report> reports, const std::vector<std::string>& names) {
  Table table{.title = "Sources",
              .columns = {{"report", false}, {"run", false}, {"took"}, {"verdict", false}}};
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const RunInfo& run = reports[i].run;
    Row row{{names[i], describe_run(reports[i]),
             run.duration_s ? format_duration(Seconds(*run.duration_s)) : "-",
             verdict_word(reports[i])},
            passed(reports[i]) ? Tone::plain : Tone::bad};
    if (!run.labels.empty()) row.notes.push_back(describe_properties(run.labels));
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

Acceptance assess(std::span<const Report> reports) {
  const std::vector<std::string> names = report_names(reports);
  Acceptance document{.summary = {describe_cluster(reports)},
                      .criteria = criteria_table(reports),
                      .faults = all_faults(reports, names),
                      .inventory = inventory_tables(reports),
                      .curves = key_curves(reports),
                      .not_tested = list_not_tested(reports),
                      .sources = source_table(reports, names)};
  std::vector<std::string> drain;
  for (const Report& report : reports) {
    document.exit_code = worse_exit_code(document.exit_code, report.exit_code);
    if (!report.pairs.empty()) document.fabrics.push_back(&report);
    if (report.run.passes > 1U && !report.timeline.empty()) document.burn_ins.push_back(&report);
    for (std::string& host : hosts_to_drain(report)) drain.push_back(std::move(host));
  }
  const std::vector<Row>& rows = document.criteria.rows;
  const auto unmet = std::ranges::count(rows, Tone::bad, &Row::tone);
  const auto untested = std::ranges::count(rows, Tone::warning, &Row::tone);
  if (unmet > 0 && document.exit_code == 0) document.exit_code = static_cast<int>(ExitCode::slow);
  document.tone = unmet > 0 ? Tone::bad : untested > 0 ? Tone::warning : Tone::good;
  document.verdict =
      unmet > 0      ? fmt::format("NOT ACCEPTED: {} of {} criteria not met", unmet, rows.size())
      : untested > 0 ? fmt::format("ACCEPTED IN PART: {} criteria met, {} not tested",
                                   std::ssize(rows) - untested, untested)
                     : fmt::format("ACCEPTED: all {} criteria met", rows.size());
  if (!drain.empty()) document.summary.push_back("Faulty hosts: " + host_list(drain) + ".");
  return document;
}

}  // namespace collbench
