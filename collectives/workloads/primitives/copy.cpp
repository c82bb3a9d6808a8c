// Each rank copies a buffer within its own device.

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {

namespace {

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  return {Primitive::local, count, count, {{member.rank, 0, count}}};
}

void invoke(const Call& call) {
  call.queue.copy(call.out, call.in, call.count * size_of(call.type));
}

}  // namespace

Collective copy_step() {
  return {.name = "copy",
          .family = Family::other,
          .traits = kType | kSize,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
