#pragma once

#include <functional>
#include <vector>

#include "collectives/workloads/replay/script.hpp"
#include "tool/options/command.hpp"

namespace collbench {

std::vector<Option> replay_options();

/// The step that --model, --trace or --workload describes.
struct StepSource {
  int ranks = 1;  // that it is meant for, where nothing else says
  std::vector<std::string> files;
  std::function<Script(int world_size)> script;
};

/// Reads the files. Throws UsageError.
StepSource read_step_source(const Arguments& arguments);

}  // namespace collbench
