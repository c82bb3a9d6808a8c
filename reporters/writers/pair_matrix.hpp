#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// One measurement for each direction, rail and test: wrong data if any was seen, and otherwise
/// the best, as a retest that does better shows that the first was noise.
std::vector<const PairMeasurement*> settled_pairs(const Report& report);

/// From the least to the most grave.
enum class CellState : std::uint8_t { untested, measured, test_died, dead, wrong };

/// The worst of a pair's rails and tests.
struct PairCell {
  CellState state = CellState::untested;
  std::optional<double> gbytes_s;
  double share = 1;  // of the median of its test
};

struct PairMatrix {
  std::vector<std::string> names;  // hosts, or the ranks of a lone host
  std::vector<bool> suspect;       // by name: a finding blames it or a link of it
  std::vector<PairCell> cells;     // by sender, then receiver
  double threshold = 0.1;
  bool one_test = true;  // so that bandwidths can be compared
  std::vector<std::string> notes;

  const PairCell& at(std::size_t from, std::size_t to) const {
    return cells[from * names.size() + to];
  }
  bool is_slow(const PairCell& cell) const { return cell.share < 1 - threshold; }
  /// GB/s to three figures, or a percentage when there are several tests.
  std::string figure(const PairCell& cell) const;
};

/// With more than `most` hosts, the suspects and their partners come first.
PairMatrix pair_matrix(const Report& report, std::size_t most);

}  // namespace collbench
