#include "reporters/writers/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/core/utc_time.hpp"
#include "reporters/writers/finding_groups.hpp"
#include "reporters/writers/postmortem.hpp"
#include "reporters/writers/workload.hpp"

namespace collbench {
namespace {

/// "42 cases (40 passed, 2 wrong)".
template <class Items, class Names, class Field>
std::string tally(const Items& items, std::string_view noun, const Names& names, Field field) {
  std::vector<std::string> parts;
  for (const auto& row : names) {
    const auto count = static_cast<std::size_t>(std::ranges::count(items, row.value, field));
    if (count == items.size()) return fmt::format("{} {}", counted(count, noun), row.name);
    if (count > 0) parts.push_back(fmt::format("{} {}", count, row.name));
  }
  return fmt::format("{} ({})", counted(items.size(), noun), fmt::join(parts, ", "));
}

std::size_t host_count(const Report& report) {
  std::set<std::string_view> hosts;
  for (const RankInfo& rank : report.ranks) hosts.insert(rank.host);
  return hosts.size();
}

bool all_differ(const std::vector<std::string>& names) {
  const std::set<std::string_view> distinct(names.begin(), names.end());
  return distinct.size() == names.size() && !distinct.contains("");
}

/// Beside a verdict that is no pass, "passed" would contradict it, unless some case has failed.
std::string tally_of_results(const Report& report) {
  const auto unchecked =
      std::ranges::count(report.results, ResultStatus::unchecked, &Result::status);
  if (unchecked == std::ssize(report.results)) {
    return counted(report.results.size(), "case") + " timed, data not checked";
  }
  auto names = kResultStatuses;
  if (!passed(report) && std::ranges::none_of(report.results, failed)) {
    names.at(static_cast<std::size_t>(ResultStatus::passed)).name =
        report.status == Status::slow ? "with correct data" : "completed";
  }
  return tally(report.results, "case", names, &Result::status);
}

bool has_warning(const Report& report) {
  return std::ranges::count(report.findings, Severity::warning, &Finding::severity) > 0;
}

bool known(std::optional<double> number) { return number && std::isfinite(*number); }

std::string format_fixed(std::optional<double> number, int decimals) {
  if (!number || !known(number)) return "-";
  const double least = std::pow(10.0, -decimals);
  if (*number > 0 && *number < least / 2) return fmt::format("<{:.{}f}", least, decimals);
  if (std::abs(*number) >= 1e12) return fmt::format("{:.3g}", *number);
  return fmt::format("{:.{}f}", *number, decimals);
}

}  // namespace

bool passed(const Report& report) {
  return report.status == Status::passed && report.exit_code == 0;
}

std::optional<double> start_time_s(const Report& report) {
  const std::optional<WrittenTime> start = parse_time(report.run.started_at.value_or(""));
  return start ? std::optional(Seconds(start->utc.time_since_epoch()).count()) : std::nullopt;
}

std::string verdict_word(const Report& report) {
  if (report.postmortem && passed(report)) {
    return has_warning(report) ? "INCONCLUSIVE" : "NO FAULT FOUND";
  }
  if (report.workload && report.results.empty() && passed(report)) {
    return report.workload->times == WorkloadTimes::predicted ? "ESTIMATE" : "NOTHING WAS RUN";
  }
  switch (report.status) {
    case Status::passed:
      return passed(report) ? "PASSED" : "FAILED";
    case Status::wrong:
      return "WRONG DATA";
    case Status::slow:
      return "TOO SLOW";
    case Status::hung:
      return ended_on_failed_call(report) ? "FAILED" : "HUNG";
    case Status::incomplete:
      return "INCOMPLETE";
    default:
      return "FAILED";
  }
}

Tone verdict_tone(const Report& report) {
  if (!passed(report)) return Tone::bad;
  const bool is_doubtful = report.health ? report.health->verdict != HealthVerdict::healthy
                                         : report.postmortem && has_warning(report);
  return is_doubtful ? Tone::warning : Tone::good;
}

std::string verdict_summary(const Report& report) {
  std::vector<std::string> parts;
  if (report.postmortem) parts = describe_postmortem(report);
  if (report.workload) parts.push_back(describe_step(*report.workload));
  if (report.status == Status::incomplete) {
    const bool stopped =
        std::ranges::count(report.findings, FindingKind::interrupted, &Finding::kind) > 0;
    parts.emplace_back(stopped ? "stopped by a signal" : "still running, or killed");
  }
  if (report.diagnosis) {
    parts.push_back(fmt::format("{} of {} tested", report.diagnosis->pairs_tested,
                                counted(report.diagnosis->pairs_possible, "pair")));
  }
  const bool is_compared = report.comparison && !report.comparison->cases.empty();
  if (is_compared) {
    parts.push_back(
        tally(report.comparison->cases, "compared case", kCaseVerdicts, &CaseComparison::verdict));
  }
  // A comparison has counted the cases already.
  const bool counted_above = is_compared && std::ranges::none_of(report.results, failed);
  if (const auto unmet = std::ranges::count(report.expectations, false, &ExpectationResult::met);
      unmet > 0 && report.status == Status::slow) {
    parts.push_back(
        fmt::format("{} of {} not met", unmet, counted(report.expectations.size(), "expectation")));
  }
  if (!report.results.empty() && !counted_above) parts.push_back(tally_of_results(report));
  if (report.tuning) {
    const auto gains = std::ranges::count_if(
        report.tuning->cases, [](const TunedCase& tuned) { return tuned.recommended.has_value(); });
    parts.push_back(
        gains == 0 ? "no faster algorithm found"
                   : fmt::format("a faster algorithm for {}", counted(std::size_t(gains), "case")));
  }
  if (report.run.passes > 1U) {
    parts.push_back(fmt::format("repeated in {} passes", *report.run.passes));
  }
  if (parts.empty()) parts.emplace_back("nothing was measured");
  if (report.run.backend) parts.push_back(*report.run.backend + " backend");
  const std::vector<FindingGroup> groups = group_findings(report);
  for (const Severity severity : {Severity::error, Severity::warning}) {
    const auto count = std::ranges::count(
        groups, severity, [](const FindingGroup& group) { return group.first().severity; });
    if (count == 0) continue;
    parts.push_back(counted(static_cast<std::size_t>(count), name_in(kSeverities, severity)));
  }
  if (!passed(report)) parts.push_back(fmt::format("exit code {}", report.exit_code));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string verdict_line(const Report& report) {
  if (report.health) return report.health->summary;
  return verdict_word(report) + ": " + verdict_summary(report);
}

std::string describe_statuses(const std::vector<const Result*>& results) {
  return tally(results, "case", kResultStatuses, &Result::status);
}

std::string describe_run(const Report& report) {
  const RunInfo& run = report.run;
  std::string title = run.tool;
  if (run.tool_version) title += " " + *run.tool_version;
  if (run.command) title += " " + *run.command;
  std::vector<std::string> parts;
  if (run.backend) parts.push_back(*run.backend);
  if (run.world_size) {
    const std::size_t hosts = host_count(report);
    parts.push_back(counted(static_cast<std::size_t>(*run.world_size), "rank") +
                    (hosts > 0 ? " on " + counted(hosts, "host") : ""));
  }
  if (run.started_at) parts.push_back(*run.started_at);
  return parts.empty() ? title : fmt::format("{}: {}", title, fmt::join(parts, ", "));
}

std::optional<std::string> describe_transport(const Report& report) {
  Transport all;
  for (const HostInfo& host : report.hosts) all.add(host.transport.value_or(Transport()));
  std::vector<std::string> paths;
  if (all.peer_to_peer) paths.emplace_back("peer-to-peer");
  if (all.shared_memory) paths.emplace_back("shared memory");
  if (all.nvls) paths.emplace_back("NVLS");
  if (all.multi_node_nvlink) paths.emplace_back("multi-node NVLink");
  if (all.network_connections > 0) {
    paths.push_back(fmt::format("network {} (GPUDirect RDMA on {} of {})", join_words(all.networks),
                                all.gpu_direct_connections,
                                counted(all.network_connections, "connection")));
  }
  return paths.empty() ? std::nullopt : std::optional(join_words(paths));
}

std::string describe_drain(const Diagnosis& diagnosis) {
  if (diagnosis.drain.empty()) return "Hosts to drain: none";
  return fmt::format("Hosts to drain: {}", fmt::join(diagnosis.drain, ", "));
}

std::optional<std::string> describe_backend(const RunInfo& run) {
  if (!run.backend || !run.backend_reason) return run.backend_reason;
  return fmt::format("{} ({})", *run.backend, *run.backend_reason);
}

std::string describe_layout(const std::string& layout) {
  return layout == "cleared" ? "healthy hosts only" : layout;
}

std::string describe_properties(const Properties& properties) {
  std::string text;
  for (const auto& [name, value] : properties) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  }
  return text;
}

std::vector<std::string> report_names(std::span<const Report> reports) {
  std::vector<std::string> files, paths, starts, numbered;
  for (const Report& report : reports) {
    paths.push_back(report.run.source.value_or(""));
    files.push_back(std::filesystem::path(paths.back()).filename());
    starts.push_back(report.run.started_at.value_or(""));
    const std::string name = files.back().empty() ? "report" : files.back();
    numbered.push_back(fmt::format("{} #{}", name, files.size()));
  }
  for (const auto* names : {&files, &paths, &starts}) {
    if (all_differ(*names)) return *names;
  }
  return numbered;
}

std::string more_in_json(std::size_t count, std::string_view noun) {
  return fmt::format("The JSON report has {}.", counted(count, fmt::format("more {}", noun)));
}

std::string join_some(std::span<const std::string> words, std::size_t most) {
  const std::size_t shown = std::min(most, words.size());
  const std::string text = fmt::format("{}", fmt::join(words.first(shown), ", "));
  return shown == words.size() ? text : fmt::format("{} and {} more", text, words.size() - shown);
}

std::string some_ranks(std::vector<int> ranks) {
  constexpr std::size_t kLongestText = 40;
  constexpr std::size_t kMostListed = 4;
  std::ranges::sort(ranks);
  std::string all = describe_ranks(ranks);
  if (all.size() <= kLongestText || ranks.size() <= kMostListed) return all;
  return fmt::format("{} and {} more", describe_ranks(std::span(ranks).first(kMostListed)),
                     ranks.size() - kMostListed);
}

std::string format_microseconds(std::optional<double> time_us) { return format_fixed(time_us, 2); }

std::string format_bandwidth(std::optional<double> gbytes_s) { return format_fixed(gbytes_s, 3); }

std::string format_percent(std::optional<double> fraction) {
  if (!fraction || !known(fraction)) return "-";
  const double percent = *fraction * 100;
  return fmt::format("{:.{}f}%", percent, std::abs(percent) < 99.95 ? 1 : 0);
}

std::string format_size(std::uint64_t bytes) {
  std::size_t unit = 0;
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  for (; bytes >= kKiB && bytes % kKiB == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= kKiB;
  return fmt::format("{} {}", bytes, kUnits.at(unit));
}

std::string format_nominal_size(std::uint64_t bytes) { return format_bytes(nominal_size(bytes)); }

std::string describe_sizes(std::span<const Result* const> results) {
  std::set<std::uint64_t> sizes;
  for (const Result* result : results) {
    if (const std::uint64_t bytes = result->key.bytes.value_or(0); bytes > 0) sizes.insert(bytes);
  }
  if (sizes.empty()) return {};
  const std::string smallest = format_nominal_size(*sizes.begin());
  const std::string largest = format_nominal_size(*sizes.rbegin());
  return smallest == largest ? smallest : smallest + " to " + largest;
}

std::string format_strategy(const std::string& strategy,
                            std::optional<std::uint64_t> bucket_bytes) {
  return bucket_bytes ? fmt::format("{} {}", strategy, format_size(*bucket_bytes)) : strategy;
}

}  // namespace collbench
