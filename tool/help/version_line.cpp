#include "tool/help/version_line.hpp"

#include <fmt/format.h>

#include "collectives/core/version.hpp"

namespace collbench {

std::string version_line() {
  // No other file includes this, so a new commit compiles no other.
  constexpr std::string_view kCommit{
#include "commit.inc"
  };
  std::string release = fmt::format("collbench {}", version());
  return kCommit.empty() ? release : fmt::format("{} (commit {})", release, kCommit);
}

}  // namespace collbench
