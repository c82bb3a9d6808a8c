#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

enum class CandidateStatus : std::uint8_t { measured, dropped, skipped, wrong, hung, failed };

inline constexpr std::array<Named<CandidateStatus>, 6> kCandidateStatuses{{
    {CandidateStatus::measured, "measured"},
    {CandidateStatus::dropped, "dropped"},
    {CandidateStatus::skipped, "skipped"},
    {CandidateStatus::wrong, "wrong"},
    {CandidateStatus::hung, "hung"},
    {CandidateStatus::failed, "failed"},
}};

/// The name of the candidate that leaves the choice to the library.
inline constexpr const char* kDefaultAlgorithm = "default";

/// One algorithm in one case.
struct Candidate {
  std::string algorithm;
  std::map<std::string, std::string> settings;  // the variables that force it
  CandidateStatus status = CandidateStatus::measured;
  std::optional<std::string> reason;  // why it was skipped, or not recommended
  std::optional<double> time_us;
  std::vector<double> rounds_us;
};

struct TunedCase {
  std::string case_id;
  std::string sweep_id;
  std::string collective;
  std::uint64_t bytes = 0;
  int group_size = 0;
  std::vector<Candidate> candidates;  // the library's default comes first
  std::optional<std::string> recommended;
  // From the confirming measurement, if there was one.
  std::optional<double> default_us;
  std::optional<double> tuned_us;
  std::optional<double> speedup;
  std::optional<double> noise;  // the gain that noise alone could give, as a fraction
};

/// A range of sizes in which one algorithm beats the default.
struct TuningRule {
  std::string collective;
  int group_size = 0;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = 0;
  std::string algorithm;
  std::map<std::string, std::string> settings;
  double min_speedup = 1;
  double max_speedup = 1;
  std::vector<std::uint64_t> slower_at_bytes;  // where the settings lose to the default
};

struct Tuning {
  double threshold = 0;
  std::vector<TunedCase> cases;
  std::vector<TuningRule> rules;
  std::optional<std::string> rules_file;
  std::optional<std::string> flags;    // those that make the library use the file
  std::optional<std::string> running;  // the algorithm that the last case is measuring now
};

}  // namespace collbench
