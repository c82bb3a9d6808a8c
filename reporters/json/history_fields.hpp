#pragma once

#include "reporters/json/json_fields.hpp"

namespace collbench::json {

void each_field(Is<History> auto& history, auto&& field) {
  field("series", history.series, kRequired);
  field("changes", history.changes);
}

void each_field(Is<SideTime> auto& time, auto&& field) {
  field("value", time.value, kRequired);
  field("time_us", time.time_us);
  field("launches", time.launches);
}

void each_field(Is<SideBySideCase> auto& compared, auto&& field) {
  field("case_id", compared.case_id, kRequired);
  field("sweep_id", compared.sweep_id);
  field("bytes", compared.bytes);
  field("times", compared.times);
  field("winner", compared.winner, kRequired);
  field("margin", compared.margin);
  field("noise", compared.noise);
  field("real", compared.real);
}

void each_field(Is<Crossover> auto& crossover, auto&& field) {
  field("sweep_id", crossover.sweep_id, kRequired);
  field("winner_below", crossover.winner_below);
  field("winner_above", crossover.winner_above);
  field("below_bytes", crossover.below_bytes);
  field("above_bytes", crossover.above_bytes);
  field("bytes", crossover.bytes);
}

void each_field(Is<SideBySide> auto& sides, auto&& field) {
  field("label", sides.label, kRequired);
  field("values", sides.values);
  field("cases", sides.cases);
  field("crossovers", sides.crossovers);
}

}  // namespace collbench::json
