#include "collectives/core/version.hpp"

#include <fmt/format.h>

namespace collbench {

std::string_view version() { return COLLBENCH_VERSION; }

std::string nccl_version_name(int code) {
  const int major = code < 10000 ? 1000 : 10000;  // the code grew a digit with 2.9
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

}  // namespace collbench
