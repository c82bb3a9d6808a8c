#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "collectives/core/errors.hpp"
#include "collectives/core/names.hpp"

namespace collbench {

enum class Severity : std::uint8_t { error, warning, note };

inline constexpr std::array<Named<Severity>, 3> kSeverities{
    {{Severity::error, "error"}, {Severity::warning, "warning"}, {Severity::note, "note"}}};

enum class FindingKind : std::uint8_t {
  wrong_data,
  hang,
  lost_rank,
  launcher_mismatch,
  host_difference,
  slow_host,
  slow_rank,
  slow_link,
  dead_link,
  corrupt_host,
  corrupt_link,
  slow_switch,
  dead_switch,
  corrupt_switch,
  topology_mismatch,
  cliff,
  below_expectation,
  below_ceiling,
  regression,
  improvement,
  noisy,
  oversubscribed,
  unused_gpus,
  lost_gpus,  // a host lacks GPUs that the others have, or its driver has failed
  gpu_fault,
  adapter_fault,
  degraded_hardware,  // a part works, but not at its full speed
  cpu_binding,
  transport_fallback,
  environment,  // a host cannot run the plan, or a file cannot be written
  interrupted,  // a signal ended the run
  slow_spell,   // a stretch of a long run that was slower than the rest
  tiers,        // a fabric whose distant pairs are all slower
  limited,      // what this run or log could not show
  failed_test,  // another tool's test died or was cut off
  bad_input,    // ends a job before it starts, so it is in no report
  internal,     // a bug of ours
};

struct FindingKindInfo {
  FindingKind value;
  std::string_view name;
  ExitCode exit_code;  // when its severity is `error`
  std::string_view aliases = {};
};

inline constexpr auto kFindingKinds = std::to_array<FindingKindInfo>({
    {FindingKind::wrong_data, "wrong_data", ExitCode::wrong_data},
    {FindingKind::hang, "hang", ExitCode::hang},
    {FindingKind::lost_rank, "lost_rank", ExitCode::hang},
    {FindingKind::launcher_mismatch, "launcher_mismatch", ExitCode::environment},
    {FindingKind::host_difference, "host_difference", ExitCode::environment},
    {FindingKind::slow_host, "slow_host", ExitCode::slow},
    {FindingKind::slow_rank, "slow_rank", ExitCode::slow},
    {FindingKind::slow_link, "slow_link", ExitCode::slow},
    {FindingKind::dead_link, "dead_link", ExitCode::hang},
    {FindingKind::corrupt_host, "corrupt_host", ExitCode::wrong_data},
    {FindingKind::corrupt_link, "corrupt_link", ExitCode::wrong_data},
    {FindingKind::slow_switch, "slow_switch", ExitCode::slow},
    {FindingKind::dead_switch, "dead_switch", ExitCode::hang},
    {FindingKind::corrupt_switch, "corrupt_switch", ExitCode::wrong_data},
    {FindingKind::topology_mismatch, "topology_mismatch", ExitCode::environment},
    {FindingKind::cliff, "cliff", ExitCode::slow},
    {FindingKind::below_expectation, "below_expectation", ExitCode::slow},
    {FindingKind::below_ceiling, "below_ceiling", ExitCode::slow},
    {FindingKind::regression, "regression", ExitCode::slow},
    {FindingKind::improvement, "improvement", ExitCode::slow},
    {FindingKind::noisy, "noisy", ExitCode::environment},
    {FindingKind::oversubscribed, "oversubscribed", ExitCode::environment},
    {FindingKind::unused_gpus, "unused_gpus", ExitCode::environment},
    {FindingKind::lost_gpus, "lost_gpus", ExitCode::environment},
    {FindingKind::gpu_fault, "gpu_fault", ExitCode::environment},
    {FindingKind::adapter_fault, "adapter_fault", ExitCode::environment},
    {FindingKind::degraded_hardware, "degraded_hardware", ExitCode::slow},
    {FindingKind::cpu_binding, "cpu_binding", ExitCode::environment},
    {FindingKind::transport_fallback, "transport_fallback", ExitCode::environment},
    {FindingKind::environment, "environment", ExitCode::environment},
    {FindingKind::interrupted, "interrupted", ExitCode::environment},
    {FindingKind::slow_spell, "slow_spell", ExitCode::slow},
    {FindingKind::tiers, "tiers", ExitCode::slow},
    {FindingKind::limited, "limited", ExitCode::environment},
    {FindingKind::failed_test, "failed_test", ExitCode::environment},
    {FindingKind::bad_input, "bad_input", ExitCode::usage},
    {FindingKind::internal, "internal", ExitCode::bug},
});

constexpr ExitCode exit_code_of(FindingKind kind) {
  return kFindingKinds[static_cast<std::size_t>(kind)].exit_code;
}

}  // namespace collbench
