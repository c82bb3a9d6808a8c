#pragma once

#include "reporters/json/json_fields.hpp"

namespace collbench::json {

constexpr const auto& names_of(WorkloadTimes) { return kWorkloadTimes; }

void each_field(Is<WorkloadCall> auto& call, auto&& field) {
  field("collective", call.collective, kRequired);
  field("group", call.group, kRequired);
  field("group_size", call.group_size);
  field("dtype", call.dtype);
  field("bytes", call.bytes);
  field("per_step", call.per_step);
  field("time_us", call.time_us);
  field("share", call.share);
  field("busbw_gbytes_s", call.busbw_gbytes_s);
  field("alone_us", call.alone_us);
  field("alone_busbw_gbytes_s", call.alone_busbw_gbytes_s);
  field("overlap", call.overlap);
  field("traced_us", call.traced_us);
  field("extrapolation", call.extrapolation);
}

void each_field(Is<SlowestGroup> auto& group, auto&& field) {
  field("index", group.index);
  field("ranks", group.ranks);
  field("hosts", group.hosts);
  field("time_us", group.time_us);
  field("others_us", group.others_us);
}

void each_field(Is<WorkloadGroups> auto& groups, auto&& field) {
  field("name", groups.name, kRequired);
  field("count", groups.count);
  field("size", groups.size);
  field("calls", groups.calls);
  field("bytes", groups.bytes);
  field("time_us", groups.time_us);
  field("share", groups.share);
  field("traced_us", groups.traced_us);
  field("slowest", groups.slowest);
}

void each_field(Is<WorkloadSpan> auto& span, auto&& field) {
  field("group", span.group);
  field("collective", span.collective);
  field("calls", span.calls);
  field("start_us", span.start_us);
  field("duration_us", span.duration_us);
}

void each_field(Is<WorkloadSummary> auto& workload, auto&& field) {
  field("name", workload.name);
  field("parameters", workload.parameters);
  field("world_size", workload.world_size);
  field("parallel", workload.parallel);
  field("memory_per_rank_bytes", workload.memory_per_rank_bytes);
  field("times", workload.times);
  field("step_us", workload.step_us);
  field("communication_us", workload.communication_us);
  field("traced_step_us", workload.traced_step_us);
  field("traced_communication_us", workload.traced_communication_us);
  field("assumptions", workload.assumptions);
  field("groups", workload.groups);
  field("calls", workload.calls);
  field("timeline", workload.timeline);
}

}  // namespace collbench::json
