#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = block_extent(the_case, member.size).count;
  const Segment own{the_case.root, member.index() * count, count};
  if (member.rank != the_case.root) return {Primitive::scatter, count, 0, {own}};
  return {.primitive = Primitive::scatter,
          .call_count = count,
          .input = member.ranks() * count,
          .output = {own},
          .output_offset = own.first};
}

void invoke(const Call& call) {
  call.communicator.scatter(call.queue, call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective scatter_collective() {
  return {.name = "scatter",
          .family = Family::other,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
