#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/settled_pairs.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// The worst of a pair's rails and tests.
struct PairCell {
  CellState state = CellState::untested;
  std::optional<double> gbytes_s;
  double share = 1;  // of the median of its test
};

/// Neighbouring hosts of a matrix that are under the same leaves.
struct HostBlock {
  std::string name;
  std::size_t first = 0;
  std::size_t end = 0;
  bool suspect = false;  // an error names one of the leaves, or a switch above it
};

struct PairMatrix {
  std::vector<std::string> names;  // hosts, or the ranks of a lone host
  std::vector<bool> suspect;       // by name: a finding blames it or a link of it
  std::vector<PairCell> cells;     // by sender, then receiver
  std::vector<HostBlock> groups;   // they cover all names; none without a topology
  double threshold = 0.1;
  bool one_test = true;  // so that bandwidths can be compared
  bool is_in_mbytes_s = false;
  std::vector<std::string> notes;

  const PairCell& at(std::size_t from, std::size_t to) const {
    return cells[from * names.size() + to];
  }
  bool is_slow(const PairCell& cell) const { return cell.share < 1 - threshold; }
  /// The bandwidth to three digits, or a percentage when there are several tests.
  std::string figure(const PairCell& cell) const;
};

/// Hosts are in the order of their switches. Of more than `most`, the suspects, the hosts that a
/// fault affects and the partners of both are chosen first.
PairMatrix pair_matrix(const Report& report, std::size_t most, TableUnits units);

}  // namespace collbench
