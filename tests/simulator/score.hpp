#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "collectives/results/finding.hpp"
#include "collectives/results/topology.hpp"
#include "tests/simulator/fabric.hpp"
#include "tests/simulator/faults.hpp"

namespace collbench::simulation {

struct Counts {
  std::size_t faults = 0;
  std::size_t named = 0;
  std::size_t only_warned = 0;   // the right part and symptom, but no error
  std::size_t false_errors = 0;  // errors that match no fault
  std::size_t wrong_drains = 0;  // runs that drain a host with no fault of its own or its adapters

  Counts& operator+=(const Counts& other);
};

/// Of one run, or the sum of many.
struct Score {
  std::size_t runs = 0;
  Counts all;
  /// A run's false errors and wrong drain count for each kind of fault that it had.
  std::map<FaultKind, Counts> by_kind;

  Score& operator+=(const Score& other);
  bool is_perfect() const {
    return all.named == all.faults && all.false_errors == 0 && all.wrong_drains == 0;
  }
};

/// A fault is named by an error of its symptom that is about its part and no other; for a slow rail
/// a warning will do. A leaf goes by the name that most of its adapters have in `given`, which is
/// the topology that the analysis had, with an attachment for each adapter or for each host.
Score score(const Fabric& fabric, const std::vector<Fault>& faults, const Topology& given,
            const std::vector<Finding>& findings, const std::vector<std::string>& drain);

}  // namespace collbench::simulation
