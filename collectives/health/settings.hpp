#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collectives/job/job_settings.hpp"

namespace collbench {

/// A driver or a call that is silent for this long has hung. A shorter wait proves nothing, so a
/// short --timeout cannot drain a healthy host.
inline constexpr Seconds kSureHang{10};

struct HealthSettings {
  JobSettings job;
  Seconds timeout{25};
  std::optional<int> expected_adapters;
  std::string program;                               // the path of this program
  std::function<Report(const std::string&)> decode;  // a JSON report; throws UsageError
};

}  // namespace collbench
