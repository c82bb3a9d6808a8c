#include "tool/help/version_line.hpp"

#include <fmt/format.h>

#include "collectives/core/version.hpp"

namespace collbench {

std::string version_line() {
  // Only this file includes the commit, so a new commit recompiles nothing else.
  constexpr std::string_view kCommit{
#include "commit.inc"
  };
  std::string release = fmt::format("collbench {}", version());
  return kCommit.empty() ? release : fmt::format("{} (commit {})", release, kCommit);
}

}  // namespace collbench
