#pragma once

#include <vector>

#include "collectives/launch/launcher.hpp"
#include "reporters/writers/nccl_tests.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// All of nccl-tests' flags, and those of `run` that say where to run and where the report goes.
std::vector<Option> nccl_tests_options();

struct Translation {
  NcclTest test;
  Arguments run_flags;
};

/// Throws UsageError, which for a flag or a variable that cannot be honoured says what to do
/// instead.
Translation translate_nccl_tests(const Arguments& arguments, const Environment& environment);

}  // namespace collbench
