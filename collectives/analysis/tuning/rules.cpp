#include "collectives/analysis/tuning/rules.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace collbench {
namespace {

/// Sizes are rounded to whole blocks, so a factor of four can come out a little larger.
constexpr double kWidestGap = 4.5;

const Candidate* find_candidate(const TunedCase& tuned, const std::string& algorithm) {
  const auto found = std::ranges::find(tuned.candidates, algorithm, &Candidate::algorithm);
  return found == tuned.candidates.end() ? nullptr : &*found;
}

using CasesBySize = std::map<std::uint64_t, std::vector<const TunedCase*>>;

std::vector<std::uint64_t> sizes_where_slower(const CasesBySize& sizes,
                                              const std::string& algorithm, double threshold) {
  const auto loses = [&](const TunedCase* tuned) {
    const Candidate* own = find_candidate(*tuned, algorithm);
    const std::optional<double> usual = tuned->candidates.front().time_us;
    return own != nullptr && usual && own->time_us > *usual * (1 + threshold);
  };
  std::vector<std::uint64_t> slower;
  for (const auto& [bytes, cases] : sizes) {
    if (std::ranges::any_of(cases, loses)) slower.push_back(bytes);
  }
  return slower;
}

void add_rules(std::vector<TuningRule>& rules, const CasesBySize& sizes, double threshold) {
  bool follows_a_rule = false;
  for (const auto& [bytes, cases] : sizes) {
    const TunedCase& first = *cases.front();
    const bool agree =
        first.recommended &&
        std::ranges::count(cases, first.recommended, &TunedCase::recommended) == std::ssize(cases);
    const bool extends =
        std::exchange(follows_a_rule, agree) && rules.back().algorithm == first.recommended &&
        static_cast<double>(bytes) <= kWidestGap * static_cast<double>(rules.back().max_bytes);
    if (!agree) continue;
    if (!extends) {
      rules.push_back(
          {.collective = first.collective,
           .group_size = first.group_size,
           .min_bytes = bytes,
           .algorithm = *first.recommended,
           .settings = find_candidate(first, *first.recommended)->settings,
           .min_speedup = first.speedup.value_or(1),
           .slower_at_bytes = sizes_where_slower(sizes, *first.recommended, threshold)});
    }
    TuningRule& rule = rules.back();
    rule.max_bytes = bytes;
    for (const TunedCase* tuned : cases) {
      rule.min_speedup = std::min(rule.min_speedup, tuned->speedup.value_or(1));
      rule.max_speedup = std::max(rule.max_speedup, tuned->speedup.value_or(1));
    }
  }
}

}  // namespace

bool has_been_wrong(const Tuning& tuning, const std::string& collective,
                    const std::string& algorithm) {
  return std::ranges::any_of(tuning.cases, [&](const TunedCase& tuned) {
    const Candidate* own =
        tuned.collective == collective ? find_candidate(tuned, algorithm) : nullptr;
    return own != nullptr && own->status == CandidateStatus::wrong;
  });
}

void draw_rules(Tuning& tuning) {
  std::map<std::pair<std::string, int>, CasesBySize> by_call;
  for (TunedCase& tuned : tuning.cases) {
    if (tuned.recommended && has_been_wrong(tuning, tuned.collective, *tuned.recommended)) {
      std::ranges::find(tuned.candidates, *tuned.recommended, &Candidate::algorithm)->reason =
          "it gave wrong data in another case";
      tuned.recommended.reset();
    }
    by_call[{tuned.collective, tuned.group_size}][tuned.bytes].push_back(&tuned);
  }
  tuning.rules.clear();
  for (const auto& entry : by_call) add_rules(tuning.rules, entry.second, tuning.threshold);
}

void blame_running_algorithm(Report& report) {
  if (!report.tuning || !report.tuning->running || report.tuning->cases.empty()) return;
  const std::string algorithm = std::exchange(report.tuning->running, std::nullopt).value();
  const auto cause = std::ranges::find_if(report.findings, [](const Finding& finding) {
    return exit_code_of(finding.kind) == ExitCode::hang && finding.severity == Severity::error;
  });
  TunedCase& tuned = report.tuning->cases.back();
  const auto own = std::ranges::find(tuned.candidates, algorithm, &Candidate::algorithm);
  if (cause == report.findings.end() || own == tuned.candidates.end()) return;
  const bool hung = cause->kind == FindingKind::hang && reason_of(*cause) != Reason::call_failed;
  own->status = hung ? CandidateStatus::hung : CandidateStatus::failed;
  own->time_us.reset();
  cause->evidence["algorithm"] = algorithm;
  if (own == tuned.candidates.begin()) return;  // the default cannot be left out
  report.findings.push_back(
      make_finding(Reason::algorithm_stopped_job, {{"algorithm", algorithm}}));
  report.findings.back().case_id = tuned.case_id;
}

}  // namespace collbench
