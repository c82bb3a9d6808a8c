#pragma once

#include <string>
#include <vector>

#include "tool/options/command.hpp"

namespace collbench {

Command nccl_tests_command();

/// The words after the program's name. When that name is one of nccl-tests', such as
/// all_reduce_perf, "nccl-tests" and the name come before them.
std::vector<std::string> command_words(int argc, char** argv);

}  // namespace collbench
