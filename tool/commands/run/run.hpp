#pragma once

#include "collectives/job/job.hpp"
#include "tool/io/console_sink.hpp"
#include "tool/options/command.hpp"

namespace collbench {

Command run_command();

/// What `run` does with these flags, with `printer` in place of the console format. Ranks that it
/// starts run this process's own command line again. `judge` may add findings at the end.
int run_sweep(const Arguments& flags, const Printer& printer,
              const std::function<void(Report&)>& judge = {});

/// Throws UsageError for a rule that matches no case.
void require_a_case_for_each(std::span<const Expectation> expectations, const Plan& plan);

}  // namespace collbench
