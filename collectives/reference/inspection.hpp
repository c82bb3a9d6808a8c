#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/result.hpp"

namespace collbench {

/// When several fit, the earliest counts.
enum class Cause : std::uint8_t {
  // Seen directly by the rank that reports them.
  wrote_outside,
  damaged_input,
  left_early,
  // Read from the values.
  bad_metadata,
  block_missing,
  never_written,
  stale,
  nan,
  bit_flip,
  missing,
  doubled,
  substituted,
  misplaced,
  low_precision,
  corrupt_source,
};

/// A fault that would give exactly what one rank saw. Ranks count within the group.
struct Explanation {
  Cause cause = Cause::never_written;
  int rank = -1;   // whose data it concerns
  int other = -1;  // whose data stood in its place, or who had not reached the barrier

  auto operator<=>(const Explanation&) const = default;
};

/// What one rank found after one checked call.
struct Inspection {
  std::uint64_t call = 0;
  bool has_output = true;
  bool output_is_shared = false;  // every rank that has an output should hold this same one
  std::uint64_t wrong_elements = 0;
  std::uint64_t first_index = 0;
  std::string place;  // what the index counts in, when that is not the output
  std::string expected;
  std::string actual;
  std::vector<Explanation> explanations;

  std::optional<Numerics> numerics;
  std::uint64_t digest = 0;  // of the output, when there are numerics

  bool failed() const { return wrong_elements > 0 || !explanations.empty(); }
};

}  // namespace collbench
