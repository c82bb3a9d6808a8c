#pragma once

// What rank 0 and the other ranks say to each other while they measure a case.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/control/wire.hpp"
#include "collectives/reference/inspection.hpp"
#include "collectives/workloads/pass_times.hpp"

namespace collbench {

struct Instruction {
  enum class Kind : std::uint8_t {
    stop,
    first_call,
    warm_up,  // `calls` calls, timed as one sample
    profile,  // a few calls, split into phases
    sample,   // `samples` samples of `calls` calls each
    repeat,   // the last checked call again, on the same data
  };
  Kind kind = Kind::stop;
  std::uint64_t samples = 1;
  std::uint64_t calls = 1;
};
void fields(auto& wire, Instruction& it) { wire(it.kind, it.samples, it.calls); }

/// What one rank measured of one case, for one instruction.
struct Readings {
  std::vector<std::uint64_t> samples_ns;  // no timer is finer than a nanosecond
  std::uint64_t calls_per_sample = 1;
  std::vector<PhaseTime> phases;
  std::uint64_t checked_calls = 0;
  std::uint64_t wrong_elements = 0;
  std::optional<Inspection> inspection;  // the first that failed, or else the last
};
void fields(auto& wire, Readings& it) {
  CloseNumbers samples_ns{it.samples_ns};
  wire(samples_ns, it.calls_per_sample, it.phases, it.checked_calls, it.wrong_elements,
       it.inspection);
}

struct WorkloadReadings {
  std::vector<Readings> cases;         // empty on a rank that has no part in the workload
  std::vector<PassTimes> passes;       // when it has several steps
  std::optional<std::string> refusal;  // why the forced algorithm cannot run it
};
void fields(auto& wire, WorkloadReadings& it) { wire(it.cases, it.passes, it.refusal); }

void fields(auto& wire, PassTimes& it) { wire(it.total_us, it.communication_us); }
void fields(auto& wire, Support& it) { wire(it.level, it.reason); }
void fields(auto& wire, PhaseTime& it) { wire(it.name, it.median_us); }
void fields(auto& wire, Explanation& it) { wire(it.cause, it.rank, it.other); }
void fields(auto& wire, Numerics& it) {
  wire(it.max_abs_error, it.max_rel_error, it.error_to_bound, it.positions);
}
void fields(auto& wire, Inspection& it) {
  wire(it.call, it.has_output, it.output_is_shared, it.wrong_elements, it.explanations,
       it.numerics);
  if (it.failed()) wire(it.first_index, it.place, it.expected, it.actual);
  if (it.numerics) wire(it.digest);
}

}  // namespace collbench
