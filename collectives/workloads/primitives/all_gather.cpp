#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = block_extent(the_case, member.size).count;
  return {.primitive = Primitive::all_gather,
          .call_count = count,
          .input = count,
          .output = from_every_rank(member, 0, count),
          .input_offset = member.index() * count};
}

void invoke(const Call& call) {
  call.communicator.all_gather(call.queue, call.in, call.out, call.count, call.type);
}

}  // namespace

Collective all_gather_collective() {
  return {.name = "all_gather",
          .family = Family::core,
          .traits = kType | kSize | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
