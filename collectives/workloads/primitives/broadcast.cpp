#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  const bool is_root = member.rank == the_case.root;
  if (is_root && !the_case.in_place && !member.capabilities.broadcast_writes_root) {
    return {Primitive::broadcast, count, count};
  }
  return {Primitive::broadcast, count, is_root ? count : 0, {{the_case.root, 0, count}}};
}

void invoke(const Call& call) {
  call.communicator.broadcast(call.queue, call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective broadcast_collective() {
  return {.name = "broadcast",
          .aliases = "bcast",
          .family = Family::core,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
