#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "collectives/reference/symptoms.hpp"
#include "collectives/workloads/operation.hpp"

namespace collbench {

/// What a collective varies by, and how it may be run.
enum Trait : unsigned {
  kOp = 1U << 0,
  kType = 1U << 1,
  kSize = 1U << 2,
  kRoot = 1U << 3,
  kPlacement = 1U << 4,
  kSkew = 1U << 5,
  kModel = 1U << 6,
  kAlwaysInPlace = 1U << 7,
  kAlwaysMean = 1U << 8,
  kWaitsOnHost = 1U << 9,  // within a call, so it cannot be captured in a graph
  kHasPhases = 1U << 10,
  kOneWay = 1U << 11,  // only the case's root and its receiver take part
};

enum class Family : std::uint8_t { core, other, training };

/// A case's size once it is rounded for a group.
struct Extent {
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;  // the elements passed to the call, as nccl-tests counts them
};

/// One rank's buffers for one call, in elements. The input is the start of that rank's stream.
struct BufferPlan {
  Primitive primitive = Primitive::barrier;
  std::uint64_t call_count = 0;  // the largest count that the backend is handed
  std::uint64_t input = 0;
  std::vector<Segment> output;
  std::uint64_t unchecked_output = 0;  // room that the call needs, but leaves no result in
  // In place, where each lies in the buffer that they share.
  std::uint64_t input_offset = 0;
  std::uint64_t output_offset = 0;
  std::uint64_t scratch = 0;
  std::uint64_t host_scratch = 0;         // outside the arena
  DataKind first_data = DataKind::exact;  // of the first checked call

  std::uint64_t output_count() const;
};

struct Collective {
  std::string_view name;
  std::string_view aliases = {};
  Family family;
  unsigned traits = 0;
  std::span<const std::string_view> strategies = {};
  /// Rounding an extent's bytes again changes nothing. Null when there is no size.
  Extent (*extent)(const Case& the_case, int ranks) = nullptr;
  /// Bus bandwidth over algorithm bandwidth, as nccl-tests defines it.
  double (*bus_factor)(int ranks);
  BufferPlan (*buffer_plan)(const Case& the_case, const GroupMember& member);
  std::unique_ptr<Operation> (*make)(const OperationContext& context);
  /// Size ranges end here; a larger size that is listed by itself is skipped.
  std::uint64_t largest_bytes = UINT64_MAX;

  bool takes(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const Collective> all_collectives();

/// What a workload may hold besides collectives, such as "send" and "compute".
std::span<const Collective> all_other_steps();

/// From either table. Throws UsageError.
const Collective& step_named(std::string_view name);

struct Footprint {
  std::uint64_t total_bytes = 0;
  std::uint64_t largest_buffer_bytes = 0;
};

/// The buffers of the rank that needs the most.
Footprint footprint(const Case& the_case, int ranks, CheckMode check);

/// The most that this member's operation takes from the arena.
std::uint64_t arena_bytes(const Case& the_case, const GroupMember& member, CheckMode check);

}  // namespace collbench
