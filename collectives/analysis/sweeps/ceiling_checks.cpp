#include "collectives/analysis/sweeps/ceiling_checks.hpp"

#include <algorithm>
#include <map>

namespace collbench {
namespace {

constexpr double kShareOfSoundLinks = 0.75;

Finding below_ceiling(std::span<const SweepCeiling* const> low, const SweepCeiling& best,
                      bool on_gpus) {
  const SweepCeiling& first = *low.front();
  Finding finding = make_finding(Reason::below_ceiling,
                                 {{"collective", first.collective},
                                  {"layout", first.layout},
                                  {"ceiling_share", first.share},
                                  {"measured_gbytes_s", first.peak_busbw_gbytes_s},
                                  {"size_bytes", first.peak_bytes},
                                  {"ceiling_gbytes_s", first.ceiling.gbytes_s},
                                  {"basis", first.ceiling.basis},
                                  {"on_gpus", on_gpus},
                                  {"over_network", first.ceiling.bottleneck == Bottleneck::network},
                                  {"over_nvlink", first.ceiling.bottleneck == Bottleneck::nvlink}});
  std::vector<std::string> others;
  for (const SweepCeiling* other : low.subspan(1)) others.push_back(other->collective);
  if (!others.empty()) finding.evidence["other_collectives"] = others;
  if (best.share >= kShareOfSoundLinks) {
    finding.severity = Severity::note;
    finding.evidence.insert({{"good_collective", best.collective}, {"good_share", best.share}});
  }
  return finding;
}

}  // namespace

std::vector<const SweepCeiling*> best_judged_sweeps(std::span<const SweepCeiling> sweeps) {
  std::vector<const SweepCeiling*> best;
  for (const SweepCeiling& sweep : sweeps) {
    if (!sweep.share || (!sweep.on_plateau && sweep.share < kLowestGoodShare)) continue;
    const auto same = std::ranges::find_if(best, [&](const SweepCeiling* other) {
      return other->collective == sweep.collective && other->layout == sweep.layout;
    });
    if (same == best.end()) {
      best.push_back(&sweep);
    } else if (sweep.share > (*same)->share) {
      *same = &sweep;
    }
  }
  return best;
}

std::vector<Finding> check_ceilings(const Report& report) {
  std::map<std::string, std::vector<const SweepCeiling*>> by_layout;
  for (const SweepCeiling* sweep : best_judged_sweeps(report.ceilings)) {
    by_layout[sweep->layout].push_back(sweep);
  }
  const bool on_gpus = !report.ranks.empty() && report.ranks.front().gpu;
  std::vector<Finding> findings;
  for (auto& [layout, sweeps] : by_layout) {
    const SweepCeiling* best = std::ranges::max(sweeps, {}, &SweepCeiling::share);
    std::erase_if(sweeps, [](const SweepCeiling* one) { return one->share >= kLowestGoodShare; });
    if (!sweeps.empty()) findings.push_back(below_ceiling(sweeps, *best, on_gpus));
  }
  return findings;
}

}  // namespace collbench
