#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <sstream>
#include <string>

namespace collbench {

/// A line's indentation counts too, so this cannot use split(), which trims each piece.
inline void expect_lines_fit(const std::string& text, std::size_t columns) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), columns) << line;
}

}  // namespace collbench
