#include "collectives/health/verdict.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"
#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/results/drain.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {
namespace {

/// " on GPU 3", from the ranks that a finding names.
std::string where(const Finding& finding, const Report& report) {
  std::vector<int> ranks = finding.ranks;
  if (ranks.empty()) {
    const auto others = evidence_as<EvidenceValue::Numbers>(finding.evidence, "reporting_ranks");
    ranks.assign(others.begin(), others.end());
  }
  std::vector<int> gpus;
  for (const RankInfo& rank : report.ranks) {
    const GpuState* gpu = gpu_of(rank, report.hosts.front().hardware);
    if (gpu != nullptr && std::ranges::count(ranks, rank.rank) > 0) gpus.push_back(gpu->index);
  }
  std::ranges::sort(gpus);
  return gpus.empty() ? "" : " on " + describe_numbered("GPU", gpus);
}

/// The first sentence of its message, without the host's name, which the reader knows.
std::string headline(Finding finding, const Report& report) {
  if (finding.case_id && finding.kind == FindingKind::wrong_data) {
    return "all_reduce returned wrong data" + where(finding, report);
  }
  if (finding.case_id && finding.kind == FindingKind::hang) {
    const bool failed = reason_of(finding) == Reason::call_failed;
    return (failed ? "all_reduce failed" : "all_reduce hung") + where(finding, report);
  }
  if (reason_of(finding) == Reason::below_expected_bandwidth) {
    return fmt::format("all_reduce reaches {:.4g} GB/s, below the expected bandwidth",
                       evidence_as<double>(finding.evidence, "measured_gbytes_s"));
  }
  if (finding.message.empty()) finding.hosts.clear();
  const std::string message = message_of(finding) + " ";
  return message.substr(0, message.find(". "));
}

std::string describe_tests(const Report& report) {
  const bool on_gpus = !report.ranks.empty() && report.ranks.front().gpu;
  std::string text = on_gpus ? counted(report.ranks.size(), "GPU")
                             : fmt::format("no GPU, tested {}", report.run.backend.value_or(""));
  const auto adapters = std::ranges::count_if(report.results, [](const Result& result) {
    return result.key.layout.starts_with("adapter:");
  });
  if (adapters > 0) text += ", " + counted(std::size_t(adapters), "adapter");
  if (report.ceilings.empty() || report.ceilings.front().share < kLowestGoodShare) {
    return text + "; data correct, speed not judged";
  }
  const SweepCeiling& sweep = report.ceilings.front();
  return text + fmt::format("; all_reduce {:.3g} GB/s, {:.0f}% of its ceiling",
                            sweep.peak_busbw_gbytes_s, 100 * sweep.share.value_or(0));
}

}  // namespace

Health health_of(const Report& report) {
  std::vector<const Finding*> faults;
  for (const Finding& finding : report.findings) {
    if (blames_its_hosts(finding)) faults.push_back(&finding);
  }
  if (!faults.empty()) {
    const Finding* cause =
        std::ranges::max(faults, {}, [](const Finding* one) { return is_about_hardware(*one); });
    return make_health(HealthVerdict::fault, headline(*cause, report),
                       faults.size() > 1 ? fmt::format(" (+{} more)", faults.size() - 1) : "");
  }
  // A job on the GPUs explains the failures that come with it.
  const auto worst = std::ranges::min_element(report.findings, {}, [](const Finding& one) {
    return std::pair(one.severity, reason_of(one) != Reason::gpus_busy);
  });
  if (worst == report.findings.end() || worst->severity == Severity::note) {
    return make_health(HealthVerdict::healthy, describe_tests(report));
  }
  return make_health(
      worst->severity == Severity::error ? HealthVerdict::unknown : HealthVerdict::warning,
      headline(*worst, report));
}

Health make_health(HealthVerdict verdict, std::string_view text, std::string_view ending) {
  constexpr std::size_t kLongest = 79;
  constexpr std::array kWords{"HEALTHY", "WARNING", "FAULT", "UNKNOWN"};
  std::string line = fmt::format("{}: {}", kWords.at(std::size_t(verdict)), trim(text));
  // Schedulers' databases take plain ASCII best.
  std::ranges::replace_if(
      line, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  if (line.size() + ending.size() > kLongest) {
    line = line.substr(0, line.rfind(' ', kLongest - ending.size() - 3)) + "...";
  }
  return {verdict, line.append(ending)};
}

}  // namespace collbench
