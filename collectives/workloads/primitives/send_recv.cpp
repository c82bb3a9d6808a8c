// A ring: each rank sends to the next.

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

int previous(int rank, int size) { return (rank + size - 1) % size; }

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  return {Primitive::send_recv, count, count, {{previous(member.rank, member.size), 0, count}}};
}

void invoke(const Call& call) {
  const int rank = call.communicator.rank();
  const int size = call.communicator.size();
  call.communicator.send_recv(call.queue, call.in, (rank + 1) % size, call.out,
                              previous(rank, size), call.count, call.type);
}

}  // namespace

Collective send_recv_collective() {
  return {.name = "send_recv",
          .aliases = "ring p2p",
          .family = Family::other,
          .traits = kType | kSize,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
