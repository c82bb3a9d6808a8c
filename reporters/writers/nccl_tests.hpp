#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

/// The values of nccl-tests' -a.
enum class OverRanks : std::uint8_t { first, mean, fastest, slowest };

/// A test as nccl-tests' flags describe it, with its defaults.
struct NcclTest {
  std::string program;  // "all_reduce_perf"
  int gpus = 1;         // of each process
  std::uint64_t min_bytes = 32 << 20;
  std::uint64_t max_bytes = 32 << 20;
  std::uint64_t step_bytes = 1 << 20;
  std::uint64_t step_factor = 1;  // wins over step_bytes when above 1
  std::uint64_t warmup = 1;
  std::uint64_t iterations = 20;
  std::uint64_t checks = 1;
  std::uint64_t graph_launches = 0;
  std::uint64_t misalign = 0;
  bool isolated = false;
  bool both_placements = true;
  OverRanks over_ranks = OverRanks::mean;
  std::optional<double> min_busbw_gbytes_s;
};

// What nccl-tests prints, in three parts, so that a run can print each row as it is measured.

std::string nccl_tests_opening(const NcclTest& test, const Report& report);
/// The row that `report.results[index]` completes, if any: in place follows out of place.
std::string nccl_tests_row(const NcclTest& test, const Report& report, std::size_t index);
/// The findings as comments, and the footer unless the run broke off.
std::string nccl_tests_closing(const NcclTest& test, const Report& report);

/// Compares the table's mean bus bandwidth with NCCL_TESTS_MIN_BW.
std::optional<Finding> check_min_bandwidth(const NcclTest& test, const Report& report);

}  // namespace collbench
