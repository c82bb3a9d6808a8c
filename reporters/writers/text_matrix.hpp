#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "reporters/writers/pair_matrix.hpp"

namespace collbench {

/// With one character each, these fit a wide terminal.
inline constexpr std::size_t kMostHostsInText = 64;

/// The matrix for a fixed-width font: figures for a few hosts, one character a pair for many.
/// Every line starts with a space, and is safe to print on a terminal.
std::string text_matrix(const PairMatrix& matrix);

/// How to read it.
std::vector<std::string> text_matrix_notes(const PairMatrix& matrix);

}  // namespace collbench
