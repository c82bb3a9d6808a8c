#pragma once

#include <set>
#include <vector>

#include "collectives/diagnose/blame/assessment.hpp"

namespace collbench {

/// The first site sends first.
struct Pairing {
  SiteIndex first;
  SiteIndex second;
  std::set<int> rails = {};  // empty: all
};

/// One retest for each fault that needs one, when all pairs have been measured.
std::vector<Pairing> full_retests(const Assessment& assessment);

/// One round of retests, when only neighbours have been measured. `pass` counts from 0.
std::vector<Pairing> quick_retests(const Assessment& assessment, int pass);

}  // namespace collbench
