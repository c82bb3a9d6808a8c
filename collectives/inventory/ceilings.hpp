#pragma once

#include <optional>

#include "collectives/inventory/host_index.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

struct CeilingOptions {
  std::optional<double> link_rate_gbytes_s;  // of one adapter, in place of its own claim
  bool reduces_by_host = false;              // the library's capability
};

/// From the report's hardware alone; docs/ceilings.md has the formulas. Empty for a collective that
/// has no formula, and for groups of one rank.
std::optional<Ceiling> derive_ceiling(const Report& report, const HostIndex& index,
                                      const Layout& layout, const CaseKey& key,
                                      const CeilingOptions& options);

/// Sets the results' ceilings, and the report's list of each sweep's peak against its ceiling.
void add_ceilings(Report& report, const CeilingOptions& options);

}  // namespace collbench
