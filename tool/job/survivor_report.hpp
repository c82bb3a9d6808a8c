#pragma once

#include <filesystem>

#include "tool/io/outputs.hpp"

namespace collbench {

/// `set_status`, for a job that a signal may have ended: unless it had already failed, it is then
/// incomplete, with the signal's exit code.
void set_status_after_signal(Report& report, int signal);

/// Lets a rank that has lost rank 0 finish the report, where it can see rank 0's files. It adds its
/// findings to the JSON that rank 0 left since `started`, and leaves a finished report alone, as
/// rank 0 may be alive behind a dead link. Returns the exit code.
int write_survivor_report(const Outputs& outputs, Report own, int signal,
                          std::filesystem::file_time_type started);

/// Whether the JSON there has its verdict. Rank 0, woken after it froze, must not undo a
/// survivor's.
bool has_verdict(const std::filesystem::path& json);

}  // namespace collbench
