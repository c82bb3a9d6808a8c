#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = block_extent(the_case, member.size).count;
  return {Primitive::all_to_all, count, member.ranks() * count,
          from_every_rank(member, member.index() * count, count)};
}

void invoke(const Call& call) {
  call.communicator.all_to_all(call.queue, call.in, call.out, call.count, call.type);
}

}  // namespace

Collective all_to_all_collective() {
  return {.name = "all_to_all",
          .aliases = "a2a",
          .family = Family::other,
          .traits = kType | kSize,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
