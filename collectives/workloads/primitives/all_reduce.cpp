#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  return {Primitive::all_reduce, count, count, {{kReduced, 0, count}}};
}

void invoke(const Call& call) {
  call.communicator.all_reduce(call.queue, call.in, call.out, call.count, call.type, call.op);
}

}  // namespace

Collective all_reduce_collective() {
  return {.name = "all_reduce",
          .family = Family::core,
          .traits = kOp | kType | kSize | kPlacement,
          .extent = whole_extent,
          .bus_factor = bus_all_but_own_twice,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
