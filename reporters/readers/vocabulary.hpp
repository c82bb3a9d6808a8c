#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench::logs {

inline constexpr std::string_view kUnknownCollective = "unknown";

inline constexpr std::string_view kHostMemory = "host";
inline constexpr std::string_view kGpuMemory = "GPU";
inline constexpr std::string_view kManagedMemory = "managed";

/// A collective of ours, as other tools name and measure it.
struct LoggedCollective {
  std::string_view name;
  std::string_view aliases;
  std::string_view nccl_tests_program;  // empty when it has none
  bool reduces = false;
  bool rooted = false;
  bool in_parts = false;  // its largest buffer holds one part for each rank
};

inline constexpr std::array<LoggedCollective, 12> kLoggedCollectives{{
    {"all_reduce", "", "all_reduce_perf", true, false, false},
    {"all_gather", "", "all_gather_perf", false, false, true},
    {"broadcast", "bcast", "broadcast_perf", false, true, false},
    {"reduce", "", "reduce_perf", true, true, false},
    {"reduce_scatter", "", "reduce_scatter_perf", true, false, true},
    {"gather", "", "gather_perf", false, true, true},
    {"scatter", "", "scatter_perf", false, true, true},
    {"all_to_all", "alltoallpersonalizedexchange", "alltoall_perf", false, false, true},
    {"all_to_all_varlen", "alltoallv alltoallvpersonalizedexchange", "alltoallv_perf", false, false,
     true},
    {"send_recv", "", "sendrecv_perf", false, false, false},
    {"all_gather_varlen", "allgatherv", "", false, false, true},
    {"barrier", "", "", false, false, false},
}};

// Each gives our name, or else the other tool's in lower case.
std::string collective_named(std::string_view name);
std::string dtype_named(std::string_view name);
std::string op_named(std::string_view name);

/// Adds an option to a case's mode: "4 pairs" and then "window 64" give "4_pairs+window_64".
void add_mode(std::optional<std::string>& mode, std::string_view option);

/// The number that the word spells, if a job could have that many processes.
std::optional<int> process_count(std::string_view word);

/// The collective in a word such as "./build/all_reduce_perf".
std::optional<std::string> collective_of_program(std::string_view word);

/// Bus bandwidth over algorithm bandwidth.
double bus_factor(const LoggedCollective& collective, int ranks);

/// The groups that ranks of these colours form, under the name that `--groups` has for them.
Layout layout_of_colours(std::span<const std::uint64_t> colour_by_rank);

}  // namespace collbench::logs
