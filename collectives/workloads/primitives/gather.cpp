#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = block_extent(the_case, member.size).count;
  if (member.rank != the_case.root) return {Primitive::gather, count, count};
  return {.primitive = Primitive::gather,
          .call_count = count,
          .input = count,
          .output = from_every_rank(member, 0, count),
          .input_offset = member.index() * count};
}

void invoke(const Call& call) {
  call.communicator.gather(call.queue, call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective gather_collective() {
  return {.name = "gather",
          .family = Family::other,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
