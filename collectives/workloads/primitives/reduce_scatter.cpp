#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = block_extent(the_case, member.size).count;
  const Segment own{kReduced, member.index() * count, count};
  return {.primitive = Primitive::reduce_scatter,
          .call_count = count,
          .input = member.ranks() * count,
          .output = {own},
          .output_offset = own.first};
}

void invoke(const Call& call) {
  call.communicator.reduce_scatter(call.queue, call.in, call.out, call.count, call.type, call.op);
}

}  // namespace

Collective reduce_scatter_collective() {
  return {.name = "reduce_scatter",
          .family = Family::other,
          .traits = kOp | kType | kSize | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
