#pragma once

#include <string>

#include "reporters/writers/pair_matrix.hpp"

namespace collbench {

/// The matrix in SVG, under its key.
std::string heat_map_html(const PairMatrix& matrix);

}  // namespace collbench
