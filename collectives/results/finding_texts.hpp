#pragma once

#include <string_view>

#include "collectives/results/reason.hpp"

namespace collbench {

/// The words for a reason, as templates:
///
/// - `{name}` is that value of the evidence, in its unit. `{name:noun}` counts, as in "2 cases".
///   A flag has no text of its own.
/// - `{suspects}`, `{hosts}`, `{case}` and `{at}` come from the finding's other fields.
/// - `{&name}` is a template that several texts share.
/// - `[first|second]` is the first choice whose values are all known, or nothing.
struct FindingText {
  Reason value;
  std::string_view message;
  std::string_view advice = {};
  bool is_cause_of_wrong_data = false;  // the message then goes between the two texts below
};

const FindingText& text_for(Reason reason);
std::string_view phrase_named(std::string_view name);

inline constexpr std::string_view kBeforeCauseOfWrongData =
    "[{case}[ with the algorithm {algorithm}][, group {group}]: ]"
    "[only rank {only_receiver} received wrong data[ (sent by rank {sender})]; ]";
inline constexpr std::string_view kAfterCauseOfWrongData =
    ".[ Rank {mismatch_rank} has {wrong_elements:wrong element}"
    "[ ({other_failed_count:other rank} failed too)]; the first is at index {first_index}"
    "[ of {place}]: expected {expected}, got {actual}.]"
    "[ It was seen {times_seen:time} in {passes} passes, last at {last_seen_at}.]";

}  // namespace collbench
