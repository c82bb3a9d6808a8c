#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reporters/readers/line.hpp"

// What launchers, schedulers, MPI libraries and shells print when a job is lost.
namespace collbench::logs {

enum class DeathSign : std::uint8_t {
  none,
  of_a_running_test,  // after a footer, it is a script that stops a monitor with `kill`
  of_some_command,    // before the first test, it may be about another part of the script
  of_the_job,
};

DeathSign death_sign_in(const Line& line);

struct Death {
  std::string quote;
  // Where the line names the rank that failed first.
  std::optional<int> rank;
  std::optional<std::string> host;
};

Death death_told_by(std::string_view line);

}  // namespace collbench::logs
