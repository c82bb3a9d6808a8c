#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

enum class ResultStatus : std::uint8_t { passed, unchecked, wrong, skipped, hung, failed };

inline constexpr std::array<Named<ResultStatus>, 6> kResultStatuses{{
    {ResultStatus::passed, "passed"},
    {ResultStatus::unchecked, "unchecked"},
    {ResultStatus::wrong, "wrong"},
    {ResultStatus::skipped, "skipped"},
    {ResultStatus::hung, "hung"},
    {ResultStatus::failed, "failed"},
}};

/// Time per call in microseconds. Other tools' logs give little more than the mean.
struct TimeStatistics {
  std::optional<double> median, ci_low, ci_high, mean, min, p95, p99, max;

  std::optional<double> typical() const { return median ? median : mean; }
};

/// The ranks' own mean times per call, in microseconds, over all groups.
struct RankMeans {
  double first = 0;
  double mean = 0;
  double fastest = 0;
  double slowest = 0;
};

struct GroupResult {
  int index = 0;
  int size = 0;
  std::optional<double> median_us;
  std::optional<double> busbw_gbytes_s;
};

struct PhaseTime {
  std::string name;
  double median_us = 0;
};

/// What `--data random` saw.
struct Numerics {
  double max_abs_error = 0;
  double max_rel_error = 0;   // over the sum of the inputs' magnitudes
  double error_to_bound = 0;  // the largest share of the allowed error; above 1 fails
  std::uint64_t positions = 0;
  std::optional<bool> ranks_agree;
  std::optional<bool> repeatable;
};

/// What tells one case from another. What does not apply, or is unknown, is empty.
struct CaseKey {
  std::string collective;
  std::optional<std::string> op;
  std::optional<std::string> dtype;
  std::optional<std::uint64_t> bytes;
  std::optional<bool> in_place;
  std::string layout = "world";
  std::optional<int> root;
  std::optional<std::string> mode;  // another tool's options, as in "4_pairs+window_64"
  std::optional<std::string> strategy;
  std::optional<std::string> skew;
  std::optional<std::uint64_t> bucket_bytes;
  std::optional<std::string> model;
  std::optional<std::string> data;  // "exact", "random" or "edge"
  std::uint64_t misalign = 0;       // elements
  bool graph = false;
  bool registered = false;
  bool symmetric = false;  // registered as a symmetric window

  auto operator<=>(const CaseKey&) const = default;
};

/// "all_reduce/sum/float32/1048576/out/node", then "/root=2" and the like for what is not at its
/// default. Dashboards key on it, so it never changes for an existing case.
std::string case_id(const CaseKey& key);

/// The case_id less the size: it names the sweep that a case is a point of.
std::string sweep_id(CaseKey key);

struct Result {
  std::string case_id;
  CaseKey key;  // its fields lie directly in the result's JSON
  std::optional<std::uint64_t> count;
  std::optional<int> group_size;
  std::optional<std::string> support;    // "native" or "emulated"
  std::optional<std::string> emulation;  // how
  ResultStatus status = ResultStatus::unchecked;
  std::optional<std::string> reason;  // why it is skipped, unchecked, hung or failed
  std::optional<std::string> timing;  // "pipelined" or "isolated"
  std::optional<std::string> memory;  // as another tool's log says: "host", "GPU", "GPU to host"
  std::optional<std::uint64_t> samples;
  std::optional<std::uint64_t> calls_per_sample;
  std::optional<std::uint64_t> checked_calls;
  std::optional<std::uint64_t> wrong_elements;  // over all ranks
  std::optional<int> tolerance_ulps;            // 0: compared bit for bit
  TimeStatistics time_us;
  std::vector<double> retests_us;  // medians of the repeats of a case that looked slow
  std::optional<RankMeans> rank_means_us;
  std::optional<double> first_call_us;
  std::optional<double> algbw_gbytes_s;
  std::optional<double> busbw_gbytes_s;
  std::optional<double> ceiling_gbytes_s;  // of the bus bandwidth
  std::optional<double> overlap;           // the share of its time that hides behind compute
  std::vector<GroupResult> groups;
  std::vector<PhaseTime> phases;
  std::optional<Numerics> numerics;
};

/// Wrong, hung or failed.
bool failed(const Result& result);
/// Whether the result has a time that can be compared.
bool is_timed(const Result& result);

}  // namespace collbench
