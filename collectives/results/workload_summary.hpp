#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

/// The calls of a training step that are alike. Times are of one call.
struct WorkloadCall {
  std::string collective;
  std::string group;
  int group_size = 0;
  std::optional<std::string> dtype;
  std::uint64_t bytes = 0;
  std::uint64_t per_step = 0;  // in each group
  std::optional<double> time_us;
  std::optional<double> share;  // of the time of all calls
  std::optional<double> busbw_gbytes_s;
  std::optional<double> alone_us;
  std::optional<double> alone_busbw_gbytes_s;
  std::optional<double> overlap;
  std::optional<double> traced_us;           // in the real job
  std::optional<std::string> extrapolation;  // what a prediction had no measurement of
};

/// The group of a layout whose calls take longest when each runs alone.
struct SlowestGroup {
  int index = 0;
  std::vector<int> ranks;
  std::vector<std::string> hosts;
  double time_us = 0;
  double others_us = 0;  // the median of the other groups
};

/// One kind of parallelism: the groups of one name. Bytes and times are for a whole step.
struct WorkloadGroups {
  std::string name;
  std::uint64_t count = 0;
  int size = 0;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  std::optional<double> time_us;
  std::optional<double> share;
  std::optional<double> traced_us;
  std::optional<SlowestGroup> slowest;
};

/// Calls that follow each other closely on rank 0.
struct WorkloadSpan {
  std::string group;  // empty for computation
  std::string collective;
  std::uint64_t calls = 1;
  double start_us = 0;
  double duration_us = 0;
};

enum class WorkloadTimes : std::uint8_t { none, predicted, measured };

inline constexpr std::array<Named<WorkloadTimes>, 3> kWorkloadTimes{
    {{WorkloadTimes::none, "none"},
     {WorkloadTimes::predicted, "predicted"},
     {WorkloadTimes::measured, "measured"}}};

/// What `replay` says of a training step.
struct WorkloadSummary {
  std::string name;
  std::optional<std::uint64_t> parameters;
  int world_size = 0;
  std::optional<std::string> parallel;
  std::uint64_t memory_per_rank_bytes = 0;
  WorkloadTimes times = WorkloadTimes::none;
  std::optional<double> step_us;
  std::optional<double> communication_us;  // for which a rank has some call running
  std::optional<double> traced_step_us;
  std::optional<double> traced_communication_us;
  std::vector<std::string> assumptions;
  std::vector<WorkloadGroups> groups;
  std::vector<WorkloadCall> calls;
  std::vector<WorkloadSpan> timeline;
};

}  // namespace collbench
