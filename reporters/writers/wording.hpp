#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/core/figures.hpp"
#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

// Phrases and figures that several formats share. All text is raw: each format escapes it.

bool passed(const Report& report);

/// Seconds since 1970.
std::optional<double> start_time_s(const Report& report);

/// "PASSED", "WRONG DATA".
std::string verdict_word(const Report& report);
Tone verdict_tone(const Report& report);
/// "42 cases (40 passed, 2 skipped); 1 warning".
std::string verdict_summary(const Report& report);
/// The word, then the summary; or a health check's own line.
std::string verdict_line(const Report& report);
/// "12 cases passed".
std::string describe_statuses(const std::vector<const Result*>& results);

/// "collbench 0.1.0 run: mpi, 4 ranks on 2 hosts, 2026-01-31T09:00:00Z".
std::string describe_run(const Report& report);
/// "NVLS and network IB (GPUDirect RDMA on 64 of 64 connections)", of all hosts together.
std::optional<std::string> describe_transport(const Report& report);
/// "Hosts to drain: node1, node7".
std::string describe_drain(const Diagnosis& diagnosis);
/// "gloo (set by --backend)". Empty if the reason for the choice is not known.
std::optional<std::string> describe_backend(const RunInfo& run);
/// Its name, but for the one that `diagnose` makes of the hosts that are free of errors.
std::string describe_layout(const std::string& layout);
/// "name=value, name=value".
std::string describe_properties(const Properties& properties);
/// A different short name for each report: its file, or else its start or its number.
std::vector<std::string> report_names(std::span<const Report> reports);

/// "The JSON report has 12 more rows."
std::string more_in_json(std::size_t count, std::string_view noun);

/// "a, b, c and 5 more".
std::string join_some(std::span<const std::string> words, std::size_t most);

/// "ranks 0-3, 8 and 24 more".
std::string some_ranks(std::vector<int> ranks);

// These give "-" for what is unknown.
std::string format_microseconds(std::optional<double> time_us);
std::string format_bandwidth(std::optional<double> gbytes_s);
std::string format_percent(std::optional<double> fraction);

/// "64 KiB" when that is exact and "65532 B" otherwise, so that no two sizes read alike.
std::string format_size(std::uint64_t bytes);
/// "1 MiB" for 1048572 too: the size that was asked for.
std::string format_nominal_size(std::uint64_t bytes);
/// "1 KiB to 1 MiB". Empty if none of them has a size.
std::string describe_sizes(std::span<const Result* const> results);
/// "bucketed 25 MiB".
std::string format_strategy(const std::string& strategy, std::optional<std::uint64_t> bucket_bytes);

}  // namespace collbench
