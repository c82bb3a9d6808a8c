#pragma once

#include <optional>
#include <span>

#include "collectives/results/result.hpp"

namespace collbench {

struct Peak {
  const Result* result = nullptr;
  bool on_plateau = false;
};

/// The highest bus bandwidth among the sizes on the plateau, or else among all. A size is on the
/// plateau when its call takes too long for latency to explain a low bandwidth.
/// There must be at least one result.
Peak find_peak(std::span<const Result* const> sweep);

/// The bus bandwidth over the ceiling.
inline std::optional<double> share_of_ceiling(const Result& result) {
  if (!result.busbw_gbytes_s || !(result.ceiling_gbytes_s > 0)) return std::nullopt;
  return *result.busbw_gbytes_s / *result.ceiling_gbytes_s;
}

}  // namespace collbench
