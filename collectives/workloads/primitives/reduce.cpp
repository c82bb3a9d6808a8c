#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  if (member.rank == the_case.root) {
    return {Primitive::reduce, count, count, {{kReduced, 0, count}}};
  }
  return {.primitive = Primitive::reduce,
          .call_count = count,
          .input = count,
          .unchecked_output = count};
}

void invoke(const Call& call) {
  call.communicator.reduce(call.queue, call.in, call.out, call.count, call.type, call.op,
                           call.root);
}

}  // namespace

Collective reduce_collective() {
  return {.name = "reduce",
          .family = Family::other,
          .traits = kOp | kType | kSize | kRoot | kPlacement,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
