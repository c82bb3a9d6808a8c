#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "collectives/reference/inspection.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {

/// A stretch of one of a pattern's streams. An output is a list of them, end to end.
struct Segment {
  int source = kReduced;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// A wrong output, through a window that starts at its first wrong element.
struct WrongOutput {
  const Pattern& pattern;
  std::span<const Segment> output;
  std::span<const Differences> differences;  // of each segment
  Segment window;
  std::vector<std::byte> actual;
  std::vector<std::byte> before;                // what the window held before the call
  std::vector<std::vector<std::byte>> earlier;  // what earlier calls gave there
};

/// How many elements a window should hold, if there are that many up to the last wrong one.
std::size_t window_elements(int ranks);

/// Every fault that fits the output.
std::vector<Explanation> explain(const WrongOutput& wrong_output);

}  // namespace collbench
