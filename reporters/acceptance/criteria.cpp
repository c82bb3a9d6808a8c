#include <algorithm>
#include <map>
#include <set>

#include "collectives/analysis/sweeps/ceiling_checks.hpp"
#include "collectives/core/figures.hpp"
#include "collectives/core/text.hpp"
#include "collectives/results/drain.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/writers/verdict_tables.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

using Reports = std::span<const Report>;

Row count_row(std::string criterion, std::size_t faults, const std::string& scope) {
  return {{std::move(criterion), "0", fmt::format("{} in {}", faults, scope),
           faults == 0 ? "0" : fmt::format("-{}", faults), faults == 0 ? "met" : "NOT MET"},
          faults == 0 ? Tone::plain : Tone::bad};
}

Row untested_row(std::string criterion, std::string required) {
  return {{std::move(criterion), std::move(required), "-", "-", "not tested"}, Tone::warning};
}

/// A fault that several reports show counts once.
std::size_t count_errors(Reports reports, const auto& counts) {
  std::set<std::tuple<FindingKind, std::optional<Reason>, std::vector<std::string>, std::string>>
      faults;
  for (const Report& report : reports) {
    for (const Finding& finding : report.findings) {
      if (finding.severity != Severity::error || !counts(finding)) continue;
      faults.emplace(finding.kind, reason_of(finding), finding.hosts, subject_of(finding).name);
    }
  }
  return faults.size();
}

bool is_wrong_data(const Finding& finding) {
  return exit_code_of(finding.kind) == ExitCode::wrong_data;
}

bool is_speed_rule(const Finding& finding) {
  return finding.kind == FindingKind::below_expectation ||
         finding.kind == FindingKind::below_ceiling;
}

bool is_fabric_fault(const Finding& finding) {
  const bool is_slow = exit_code_of(finding.kind) == ExitCode::slow && !is_speed_rule(finding) &&
                       finding.kind != FindingKind::regression;
  return !is_hardware_fault(finding) && (is_slow || finding.kind == FindingKind::dead_link);
}

Row data_row(Reports reports) {
  std::uint64_t checks = 0;
  std::size_t wrong_cases = 0;
  for (const Report& report : reports) {
    for (const Result& result : report.results) {
      const bool is_wrong = result.status == ResultStatus::wrong;
      wrong_cases += is_wrong ? 1 : 0;
      if (is_wrong || result.status == ResultStatus::passed) {
        checks += result.checked_calls.value_or(1);
      }
    }
    checks += std::uint64_t(std::ranges::count_if(report.pairs, [](const PairMeasurement& pair) {
      return pair.status == PairStatus::passed || pair.status == PairStatus::wrong;
    }));
  }
  const std::size_t faults = std::max(wrong_cases, count_errors(reports, is_wrong_data));
  if (checks == 0 && faults == 0) return untested_row("Wrong results", "0");
  return count_row("Wrong results", faults, counted(checks, "check"));
}

/// Those that showed their speed, or that they have none. A pair counts once for all its rails.
std::uint64_t count_judged_pairs(const Report& report) {
  using End = std::pair<std::string_view, std::optional<int>>;
  std::set<std::pair<End, End>> pairs;
  for (const PairMeasurement& pair : report.pairs) {
    if (!pair.bandwidth_gbytes_s && pair.status != PairStatus::dead) continue;
    const bool is_inside = pair.from == pair.to;
    const End from{pair.from, is_inside ? pair.from_rank : std::nullopt};
    const End to{pair.to, is_inside ? pair.to_rank : std::nullopt};
    if (from != to) pairs.insert(std::minmax(from, to));
  }
  return std::min<std::uint64_t>(pairs.size(),
                                 report.diagnosis ? report.diagnosis->pairs_tested : 0);
}

Row fabric_row(Reports reports) {
  const std::string criterion = "Slow or dead hosts and links";
  std::uint64_t pairs = 0;
  for (const Report& report : reports) pairs = std::max(pairs, count_judged_pairs(report));
  const std::size_t faults = count_errors(reports, is_fabric_fault);
  if (pairs == 0 && faults == 0) return untested_row(criterion, "0");
  return count_row(criterion, faults, counted(pairs, "pair"));
}

void add_hardware_row(std::vector<Row>& rows, Reports reports) {
  const std::string criterion = "Faults of GPUs and adapters";
  std::set<std::pair<std::string, std::string>> read;
  bool has_gpus = false;
  for (const Report& report : reports) {
    has_gpus |= !report.ranks.empty() && report.ranks.front().gpu;
    for (const HostInfo& host : report.hosts) {
      for (const GpuState& gpu : host.hardware.gpus) {
        if (gpu.is_read) read.emplace(host.name, gpu.pci.address);
      }
    }
  }
  const std::size_t faults = count_errors(reports, is_hardware_fault);
  if (faults > 0 || !read.empty()) {
    rows.push_back(count_row(criterion, faults, counted(read.size(), "GPU")));
  } else if (has_gpus) {
    rows.push_back(untested_row(criterion, "0"));
  }
}

/// Whatever else keeps a run from passing, so that no failed run is accepted.
Row completion_row(Reports reports) {
  const auto has_own_row = [](const Report& report, const Finding& finding) {
    return is_wrong_data(finding) || is_fabric_fault(finding) || is_hardware_fault(finding) ||
           (is_speed_rule(finding) &&
            !std::ranges::all_of(report.expectations, &ExpectationResult::met));
  };
  const auto failed_otherwise = [&](const Report& report) {
    std::vector<Finding> errors = report.findings;
    std::erase_if(errors, [](const Finding& one) { return one.severity != Severity::error; });
    return report.status == Status::incomplete || (!passed(report) && errors.empty()) ||
           !std::ranges::all_of(errors,
                                [&](const Finding& one) { return has_own_row(report, one); });
  };
  return count_row("Other failed runs",
                   std::size_t(std::ranges::count_if(reports, failed_otherwise)),
                   counted(reports.size(), "run"));
}

/// For each layout, the collective that gets the most from the links; all_reduce if it does well.
std::map<std::string, const SweepCeiling*> best_by_layout(const Report& report) {
  const auto merit = [](const SweepCeiling* sweep) {
    const bool is_usual = sweep->collective == "all_reduce" && sweep->share >= kLowestGoodShare;
    return std::pair(is_usual, sweep->share);
  };
  std::map<std::string, const SweepCeiling*> by_layout;
  for (const SweepCeiling* sweep : best_judged_sweeps(report.ceilings)) {
    // The world of a health check is one host.
    const SweepCeiling*& best = by_layout[report.health ? "node" : sweep->layout];
    if (best == nullptr || merit(sweep) > merit(best)) best = sweep;
  }
  return by_layout;
}

/// The report's layouts in which some group has ranks on several hosts.
std::set<std::string> layouts_between_hosts(const Report& report) {
  std::map<int, std::string_view> hosts;
  for (const RankInfo& rank : report.ranks) hosts[rank.rank] = rank.host;
  const auto spans_hosts = [&](const std::vector<int>& group) {
    return std::ranges::any_of(group,
                               [&](int rank) { return hosts[rank] != hosts[group.front()]; });
  };
  std::set<std::string> names;
  for (const Layout& layout : report.layouts) {
    if (std::ranges::any_of(layout.groups, spans_hosts)) names.insert(layout.name);
  }
  return names;
}

bool has_rule_in_gbytes(const Report& report, const std::string& layout) {
  return std::ranges::any_of(report.expectations, [&](const ExpectationResult& rule) {
    return rule.unit == "GB/s" && split(rule.subject, ' ').front().ends_with("@" + layout);
  });
}

/// The layouts between hosts whose speed neither a ceiling nor a rule has judged.
std::set<std::string> unjudged_layouts(Reports reports) {
  std::set<std::string> hosts;
  std::set<std::string> judged;
  std::set<std::string> unjudged;
  for (const Report& report : reports) {
    for (const RankInfo& rank : report.ranks) hosts.insert(rank.host);
    const auto best = best_by_layout(report);
    for (const std::string& layout : layouts_between_hosts(report)) {
      if (best.contains(layout) || has_rule_in_gbytes(report, layout)) judged.insert(layout);
      const auto is_sweep = [&](const Result& result) {
        return result.key.layout == layout && !result.key.model;
      };
      if (std::ranges::any_of(report.results, is_sweep)) unjudged.insert(layout);
    }
  }
  if (hosts.size() > 1 && judged.empty() && unjudged.empty()) return {"world"};
  std::erase_if(unjudged, [&](const std::string& layout) { return judged.contains(layout); });
  return unjudged;
}

/// One row for each layout, from its worst report.
void add_ceiling_rows(std::vector<Row>& rows, Reports reports) {
  std::map<std::string, const SweepCeiling*, std::greater<>> by_layout;
  for (const Report& report : reports) {
    for (const auto& [layout, sweep] : best_by_layout(report)) {
      const SweepCeiling*& worst = by_layout[layout];
      if (worst == nullptr || sweep->share < worst->share) worst = sweep;
    }
  }
  for (const auto& [layout, sweep] : by_layout) {
    rows.push_back(
        expectation_row({.subject = fmt::format("{}@{}, at {}", sweep->collective, layout,
                                                format_speed(sweep->peak_busbw_gbytes_s, 4)),
                         .unit = "%",
                         .required = 100 * kLowestGoodShare,
                         .measured = 100 * sweep->share.value_or(0),
                         .met = sweep->share >= kLowestGoodShare},
                        kScaledUnits));
  }
  const bool has_rule = std::ranges::any_of(reports, [](const Report& report) {
    return std::ranges::count(report.expectations, "GB/s", &ExpectationResult::unit) > 0;
  });
  const std::set<std::string> unjudged = unjudged_layouts(reports);
  for (const std::string& layout : unjudged) {
    rows.push_back(untested_row("Bandwidth on " + describe_layout(layout), "50% of the ceiling"));
  }
  if (by_layout.empty() && unjudged.empty() && !has_rule) {
    rows.push_back(untested_row("Bandwidth", "50% of the ceiling"));
  }
}

/// One row for each rule and layout, from its worst type, op and report.
void add_rule_rows(std::vector<Row>& rows, Reports reports) {
  const auto layout_of = [](const ExpectationResult* one) {
    return split(one->subject, ' ').front();
  };
  const auto merit = [](const ExpectationResult* one) {
    return std::tuple(one->met, one->measured.has_value(),
                      one->measured.value_or(0) * (one->is_upper_limit ? -1 : 1));
  };
  std::vector<const ExpectationResult*> worst;
  for (const Report& report : reports) {
    for (const ExpectationResult& expectation : report.expectations) {
      const auto same = std::ranges::find_if(worst, [&](const ExpectationResult* other) {
        return other->rule == expectation.rule && layout_of(other) == layout_of(&expectation);
      });
      if (same == worst.end()) {
        worst.push_back(&expectation);
      } else if (merit(&expectation) < merit(*same)) {
        *same = &expectation;
      }
    }
  }
  for (const ExpectationResult* expectation : worst) {
    rows.push_back(expectation_row(*expectation, kScaledUnits));
  }
}

}  // namespace

Table criteria_table(Reports reports) {
  Table table{
      .title = "Criteria",
      .columns = {{"criterion", false}, {"required"}, {"measured"}, {"margin"}, {"result", false}},
      .rows = {data_row(reports), fabric_row(reports)}};
  add_hardware_row(table.rows, reports);
  table.rows.push_back(completion_row(reports));
  add_ceiling_rows(table.rows, reports);
  add_rule_rows(table.rows, reports);
  return table;
}

}  // namespace collbench
