#pragma once

#include "collectives/job/job_settings.hpp"

namespace collbench {

/// Adds an error if the report has warnings.
void fail_on_warnings(Report& report);

/// Adds the errors that --fail-on asks for.
void apply_fail_on(Report& report, const JobSettings& settings);

/// Adds an error if nothing was measured, and those that --fail-on asks for.
void apply_gates(Report& report, const JobSettings& settings);

}  // namespace collbench
