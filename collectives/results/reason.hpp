#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "collectives/results/finding_kind.hpp"

namespace collbench {

/// What exactly a finding reports. Each reason has one kind, and one text in finding_texts.cpp.
enum class Reason : std::uint8_t {
  // Wrong data.
  wrote_outside,
  damaged_input,
  left_barrier_early,
  wrong_metadata,
  contribution_missing,
  contribution_doubled,
  contribution_replaced,
  corrupt_source,
  never_written,
  stale_result,
  nan,
  bit_flip,
  misplaced,
  low_precision,
  wrong_result,
  // Lost ranks and hangs.
  rank_died,
  died_starting_library,
  rank_silent,
  never_joined,
  not_joined_yet,
  leader_never_joined,
  start_timed_out,
  rank_behind,
  circular_wait,
  same_call,
  no_progress,
  call_failed,
  driver_timed_out,
  signal,
  // Ranks that do not form one job.
  release_differs,
  world_size_differs,
  rank_repeated,
  join_refused,
  wrong_launcher,
  backend_differs,
  setting_differs,
  library_differs,
  gpu_used_twice,
  // Hosts.
  gpu_shared,
  cpus_shared,
  gpus_unused,
  fact_differs,
  error_counters_rose,
  rdma_unused,
  // Speed.
  slower_than_larger_size,
  bandwidth_falls,
  below_expected_bandwidth,
  expectation_not_measured,
  below_min_bandwidth,
  slow_period,
  // Comparisons with baselines.
  case_regressed,
  more_cases_regressed,
  comparison_noisy,
  single_baseline,
  baseline_cases_missing,
  baseline_incomplete,
  not_compared,
  // What a job could not do or show.
  cannot_run,
  cannot_write,
  bad_input,
  bug,
  nothing_measured,
  fail_on_skipped,
  fail_on_warning,
  single_rank,
  single_rank_groups,
  too_few_healthy_ranks,
  // Other tools' logs.
  log_wrong_data,
  log_several_worlds,
  log_timed_out,
  log_died,
  log_cut_off,
  log_empty,
  log_too_slow,
  log_lacks_rank_count,
  log_single_rank,
  log_enqueue_times,
  log_broken_rows,
  log_empty_rows,
  log_collective_deduced,
  log_collective_unknown,
  file_unreadable,
};

struct ReasonInfo {
  Reason value;
  std::string_view name;
  FindingKind kind;
  Severity severity = Severity::error;
};

inline constexpr auto kReasons = std::to_array<ReasonInfo>({
    {Reason::wrote_outside, "wrote_outside", FindingKind::wrong_data},
    {Reason::damaged_input, "damaged_input", FindingKind::wrong_data},
    {Reason::left_barrier_early, "left_barrier_early", FindingKind::wrong_data},
    {Reason::wrong_metadata, "wrong_metadata", FindingKind::wrong_data},
    {Reason::contribution_missing, "contribution_missing", FindingKind::wrong_data},
    {Reason::contribution_doubled, "contribution_doubled", FindingKind::wrong_data},
    {Reason::contribution_replaced, "contribution_replaced", FindingKind::wrong_data},
    {Reason::corrupt_source, "corrupt_source", FindingKind::wrong_data},
    {Reason::never_written, "never_written", FindingKind::wrong_data},
    {Reason::stale_result, "stale_result", FindingKind::wrong_data},
    {Reason::nan, "nan", FindingKind::wrong_data},
    {Reason::bit_flip, "bit_flip", FindingKind::wrong_data},
    {Reason::misplaced, "misplaced", FindingKind::wrong_data},
    {Reason::low_precision, "low_precision", FindingKind::wrong_data},
    {Reason::wrong_result, "wrong_result", FindingKind::wrong_data},
    {Reason::rank_died, "rank_died", FindingKind::lost_rank},
    {Reason::died_starting_library, "died_starting_library", FindingKind::lost_rank},
    {Reason::rank_silent, "rank_silent", FindingKind::lost_rank},
    {Reason::never_joined, "never_joined", FindingKind::lost_rank},
    {Reason::not_joined_yet, "not_joined_yet", FindingKind::lost_rank, Severity::note},
    {Reason::leader_never_joined, "leader_never_joined", FindingKind::lost_rank},
    {Reason::start_timed_out, "start_timed_out", FindingKind::hang},
    {Reason::rank_behind, "rank_behind", FindingKind::hang},
    {Reason::circular_wait, "circular_wait", FindingKind::hang},
    {Reason::same_call, "same_call", FindingKind::hang},
    {Reason::no_progress, "no_progress", FindingKind::hang},
    {Reason::call_failed, "call_failed", FindingKind::hang},
    {Reason::driver_timed_out, "driver_timed_out", FindingKind::hang},
    {Reason::signal, "signal", FindingKind::interrupted},
    {Reason::release_differs, "release_differs", FindingKind::launcher_mismatch},
    {Reason::world_size_differs, "world_size_differs", FindingKind::launcher_mismatch},
    {Reason::rank_repeated, "rank_repeated", FindingKind::launcher_mismatch},
    {Reason::join_refused, "join_refused", FindingKind::launcher_mismatch},
    {Reason::wrong_launcher, "wrong_launcher", FindingKind::launcher_mismatch},
    {Reason::backend_differs, "backend_differs", FindingKind::launcher_mismatch},
    {Reason::setting_differs, "setting_differs", FindingKind::launcher_mismatch},
    {Reason::library_differs, "library_differs", FindingKind::host_difference},
    {Reason::gpu_used_twice, "gpu_used_twice", FindingKind::launcher_mismatch},
    {Reason::gpu_shared, "gpu_shared", FindingKind::oversubscribed, Severity::warning},
    {Reason::cpus_shared, "cpus_shared", FindingKind::oversubscribed, Severity::warning},
    {Reason::gpus_unused, "gpus_unused", FindingKind::unused_gpus, Severity::warning},
    {Reason::fact_differs, "fact_differs", FindingKind::host_difference, Severity::warning},
    {Reason::error_counters_rose, "error_counters_rose", FindingKind::host_difference,
     Severity::warning},
    {Reason::rdma_unused, "rdma_unused", FindingKind::transport_fallback, Severity::warning},
    {Reason::slower_than_larger_size, "slower_than_larger_size", FindingKind::cliff,
     Severity::warning},
    {Reason::bandwidth_falls, "bandwidth_falls", FindingKind::cliff, Severity::warning},
    {Reason::below_expected_bandwidth, "below_expected_bandwidth", FindingKind::below_expectation},
    {Reason::expectation_not_measured, "expectation_not_measured", FindingKind::below_expectation},
    {Reason::below_min_bandwidth, "below_min_bandwidth", FindingKind::below_expectation},
    {Reason::slow_period, "slow_period", FindingKind::slow_spell, Severity::warning},
    {Reason::case_regressed, "case_regressed", FindingKind::regression},
    {Reason::more_cases_regressed, "more_cases_regressed", FindingKind::regression},
    {Reason::comparison_noisy, "comparison_noisy", FindingKind::noisy, Severity::warning},
    {Reason::single_baseline, "single_baseline", FindingKind::limited, Severity::warning},
    {Reason::baseline_cases_missing, "baseline_cases_missing", FindingKind::limited,
     Severity::warning},
    {Reason::baseline_incomplete, "baseline_incomplete", FindingKind::limited, Severity::warning},
    {Reason::not_compared, "not_compared", FindingKind::limited, Severity::warning},
    {Reason::cannot_run, "cannot_run", FindingKind::environment},
    {Reason::cannot_write, "cannot_write", FindingKind::environment},
    {Reason::bad_input, "bad_input", FindingKind::bad_input},
    {Reason::bug, "bug", FindingKind::internal},
    {Reason::nothing_measured, "nothing_measured", FindingKind::environment},
    {Reason::fail_on_skipped, "fail_on_skipped", FindingKind::environment},
    {Reason::fail_on_warning, "fail_on_warning", FindingKind::environment},
    {Reason::single_rank, "single_rank", FindingKind::limited, Severity::warning},
    {Reason::single_rank_groups, "single_rank_groups", FindingKind::limited, Severity::warning},
    {Reason::too_few_healthy_ranks, "too_few_healthy_ranks", FindingKind::limited,
     Severity::warning},
    {Reason::log_wrong_data, "log_wrong_data", FindingKind::wrong_data},
    {Reason::log_several_worlds, "log_several_worlds", FindingKind::launcher_mismatch},
    {Reason::log_timed_out, "log_timed_out", FindingKind::hang},
    {Reason::log_died, "log_died", FindingKind::failed_test},
    {Reason::log_cut_off, "log_cut_off", FindingKind::failed_test},
    {Reason::log_empty, "log_empty", FindingKind::failed_test},
    {Reason::log_too_slow, "log_too_slow", FindingKind::below_expectation},
    {Reason::log_lacks_rank_count, "log_lacks_rank_count", FindingKind::limited, Severity::warning},
    {Reason::log_single_rank, "log_single_rank", FindingKind::limited, Severity::warning},
    {Reason::log_enqueue_times, "log_enqueue_times", FindingKind::limited, Severity::warning},
    {Reason::log_broken_rows, "log_broken_rows", FindingKind::limited, Severity::warning},
    {Reason::log_empty_rows, "log_empty_rows", FindingKind::limited, Severity::note},
    {Reason::log_collective_deduced, "log_collective_deduced", FindingKind::limited,
     Severity::note},
    {Reason::log_collective_unknown, "log_collective_unknown", FindingKind::limited,
     Severity::warning},
    {Reason::file_unreadable, "file_unreadable", FindingKind::failed_test},
});

/// Whether a table has one row for each reason, in the order of the enumeration.
constexpr bool lists_every_reason(const auto& table) {
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (table[i].value != static_cast<Reason>(i)) return false;
  }
  return table.back().value == Reason::file_unreadable;
}
static_assert(lists_every_reason(kReasons));

}  // namespace collbench
