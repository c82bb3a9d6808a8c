#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

class Gaps {
 public:
  explicit Gaps(std::span<const Report> reports) : reports_(reports) {}

  std::vector<std::string> list() && {
    add_links();
    add_cases();
    add_speed();
    for (const Report& report : reports_) {
      for (const Finding& finding : report.findings) {
        const bool is_gap =
            finding.kind == FindingKind::limited || finding.kind == FindingKind::unused_gpus;
        if (is_gap) add("A limit of the run: " + message_of(finding));
      }
    }
    add_hardware();
    add_burn_in();
    add("The GPUs' arithmetic outside collectives, storage, power and cooling.");
    return std::move(lines_);
  }

 private:
  void add(const std::string& line) { append_once(lines_, line); }

  void add_links() {
    const Diagnosis* fullest = nullptr;
    for (const Report& report : reports_) {
      if (!report.diagnosis) continue;
      if (fullest == nullptr || report.diagnosis->pairs_tested > fullest->pairs_tested) {
        fullest = &*report.diagnosis;
      }
    }
    if (fullest == nullptr) {
      return add("Single hosts and links: no report is from 'collbench diagnose'.");
    }
    if (fullest->pairs_tested >= fullest->pairs_possible) return;
    add(fmt::format("{} of the {}. 'collbench diagnose --depth full' tests them all.",
                    fullest->pairs_possible - fullest->pairs_tested,
                    counted(fullest->pairs_possible, "pair")));
  }

  void add_cases() {
    std::vector<std::string> missing{"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                                     "all_to_all"};
    std::map<std::string, std::size_t> cases_by_reason;
    std::uint64_t largest_bytes = 0;
    for (const Report& report : reports_) {
      for (const Result& result : report.results) {
        if (result.status == ResultStatus::skipped || result.status == ResultStatus::unchecked) {
          ++cases_by_reason[result.status == ResultStatus::skipped
                                ? "were skipped"
                                : "were timed, but their data was not checked"];
        }
        if (!is_timed(result)) continue;
        std::erase(missing, result.key.collective);
        if (!result.key.model) {
          largest_bytes = std::max(largest_bytes, result.key.bytes.value_or(0));
        }
      }
    }
    if (!missing.empty()) add(fmt::format("These collectives: {}.", join_words(missing)));
    if (largest_bytes > 0) add(fmt::format("Messages over {}.", format_bytes(largest_bytes)));
    for (const auto& [reason, count] : cases_by_reason) {
      add(fmt::format("Cases that {}: {}. The JSON reports say why.", reason, count));
    }
  }

  void add_speed() {
    std::set<std::string> judged;
    std::map<std::string, std::string> unjudged;
    for (const Report& report : reports_) {
      for (const SweepCeiling& sweep : report.ceilings) {
        if (sweep.share && (sweep.on_plateau || sweep.share >= kLowestGoodShare)) {
          judged.insert(sweep.layout);
        }
        unjudged[sweep.layout] = sweep.share ? "the sizes are too small" : sweep.ceiling.basis;
      }
    }
    if (unjudged.empty()) {
      add("Bandwidth compared with the hardware's ceiling: no report has a ceiling.");
    }
    for (const auto& [layout, why] : unjudged) {
      if (!judged.contains(layout)) {
        add(fmt::format("Bandwidth compared with a ceiling, on {}: {}.", describe_layout(layout),
                        why));
      }
    }
  }

  void add_hardware() {
    const auto used_gpus = [](const Report& report) {
      return !report.ranks.empty() && report.ranks.front().gpu;
    };
    if (std::ranges::none_of(reports_, used_gpus)) add("GPUs: no report shows a rank on one.");
    std::set<std::string> everywhere;
    for (const Report& report : reports_) {
      for (const RankInfo& rank : report.ranks) everywhere.insert(rank.host);
    }
    for (const Report& report : reports_) {
      std::set<std::string> absent = everywhere;
      for (const RankInfo& rank : report.ranks) absent.erase(rank.host);
      if (absent.empty() || report.run.command == "health" || report.ranks.empty()) continue;
      add(fmt::format("{}: not part of {}.", host_list(std::vector(absent.begin(), absent.end())),
                      report.run.source.value_or("one run")));
    }
  }

  void add_burn_in() {
    double longest_s = 0;
    for (const Report& report : reports_) {
      if (report.run.passes > 1U) {
        longest_s = std::max(longest_s, report.run.duration_s.value_or(0));
      }
    }
    add(longest_s > 0
            ? fmt::format("Load that lasts longer than the burn-in's {}.",
                          format_duration(Seconds(longest_s)))
            : "Sustained load: no report is from a burn-in ('collbench run --preset soak').");
  }

  std::span<const Report> reports_;
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> list_not_tested(std::span<const Report> reports) {
  return Gaps(reports).list();
}

}  // namespace collbench
