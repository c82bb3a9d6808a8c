#pragma once

#include "collectives/diagnose/blame/faults.hpp"

namespace collbench {

/// A part that needs more probes.
struct Question {
  Part part;
  std::optional<Part> rival;       // a probe should cross one of the two, and not the other
  std::vector<Index> anchors;      // ports of which a probe should have one
  std::vector<Index> co_suspects;  // ports to prefer as the partner
  bool needs_quiet = false;        // no other pair may use the same uplinks
  bool is_decided = false;         // so only a probe that can rule something out is of use
  bool needs_controls = false;     // it is intermittent, so other hosts are probed for comparison
  bool needs_load = false;         // all the anchors have to send at once
};

/// The most pressing first: faults that are not settled, then parts that have not shown their full
/// speed, then links that were bad whenever they were probed.
std::vector<Question> open_questions(const Assessment& assessment);

}  // namespace collbench
