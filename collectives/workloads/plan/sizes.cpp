#include "collectives/workloads/plan/sizes.hpp"

#include <cmath>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

struct Stride {
  double factor = 1;
  double added_bytes = 0;
};

Stride parse_step(std::string_view text) {
  Stride step;
  if (text.starts_with('x') || text.starts_with('X') || text.starts_with('*')) {
    step.factor = parse_positive_number(text.substr(1));
  } else if (text.starts_with('+')) {
    step.added_bytes = static_cast<double>(parse_bytes(text.substr(1)));
  } else {
    throw UsageError("the step '{0}' is ambiguous. Write x{0} to multiply or +{0} to add.", text);
  }
  if (step.factor <= 1 && step.added_bytes == 0) {
    throw UsageError("the step '{}' does not increase the size. Use a step such as x2 or +1M.",
                     text);
  }
  return step;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes == 0) throw UsageError("the size '{}' moves no data. Use 1 byte or more.", text);
  return bytes;
}

std::vector<Size> parse_sizes(std::string_view item) {
  const std::vector<std::string_view> parts = split(item, ':');
  if (parts.size() == 1) return {{parse_size(item)}};
  if (parts.size() > 3) {
    throw UsageError("'{}' is not a range. Write FIRST:LAST, FIRST:LAST:x4 or FIRST:LAST:+1M.",
                     item);
  }
  const auto first = static_cast<double>(parse_size(parts[0]));
  const auto last = static_cast<double>(parse_size(parts[1]));
  if (first > last) {
    throw UsageError("the range '{}' is reversed. Write {}:{}.", item, parts[1], parts[0]);
  }
  const Stride step = parse_step(parts.size() == 3 ? parts[2] : "x2");
  std::vector<Size> sizes;
  // Sizes are at most 2^50, which a double holds exactly.
  double bytes = first;
  while (bytes <= last) {
    if (sizes.size() == kMostCases) {
      throw UsageError("'{}' has over a million sizes. Use a larger step.", item);
    }
    sizes.push_back({static_cast<std::uint64_t>(bytes), /*from_range=*/true});
    bytes = std::ceil(bytes * step.factor) + step.added_bytes;
  }
  return sizes;
}

}  // namespace collbench
