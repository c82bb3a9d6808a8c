#pragma once

#include "reporters/json/json_fields.hpp"

namespace collbench::json {

constexpr const auto& names_of(CandidateStatus) { return kCandidateStatuses; }

void each_field(Is<Candidate> auto& candidate, auto&& field) {
  field("algorithm", candidate.algorithm, kRequired);
  field("settings", candidate.settings);
  field("status", candidate.status, kRequired);
  field("reason", candidate.reason);
  field("time_us", candidate.time_us);
  field("rounds_us", candidate.rounds_us);
}

void each_field(Is<TunedCase> auto& tuned, auto&& field) {
  field("case_id", tuned.case_id, kRequired);
  field("sweep_id", tuned.sweep_id);
  field("collective", tuned.collective);
  field("bytes", tuned.bytes);
  field("group_size", tuned.group_size);
  field("recommended", tuned.recommended);
  field("default_us", tuned.default_us);
  field("tuned_us", tuned.tuned_us);
  field("speedup", tuned.speedup);
  field("noise", tuned.noise);
  field("candidates", tuned.candidates);
}

void each_field(Is<TuningRule> auto& rule, auto&& field) {
  field("collective", rule.collective, kRequired);
  field("group_size", rule.group_size);
  field("min_bytes", rule.min_bytes);
  field("max_bytes", rule.max_bytes);
  field("algorithm", rule.algorithm, kRequired);
  field("settings", rule.settings);
  field("min_speedup", rule.min_speedup);
  field("max_speedup", rule.max_speedup);
  field("slower_at_bytes", rule.slower_at_bytes);
}

void each_field(Is<Tuning> auto& tuning, auto&& field) {
  field("threshold", tuning.threshold);
  field("cases", tuning.cases);
  field("rules", tuning.rules);
  field("rules_file", tuning.rules_file);
  field("flags", tuning.flags);
  field("running", tuning.running);
}

}  // namespace collbench::json
