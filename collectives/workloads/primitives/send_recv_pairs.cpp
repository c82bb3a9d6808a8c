// Neighbours swap their buffers, as two stages of a pipeline swap activations and gradients. The
// first pair is the case's root and the rank after it. A rank with no partner does nothing.

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

std::optional<int> partner_of(int rank, int size, int root) {
  const int partner = root + ((rank - root) ^ 1);
  return rank >= root && partner < size ? std::optional(partner) : std::nullopt;
}

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  BufferPlan plan{Primitive::send_recv, count, count};
  if (const auto partner = partner_of(member.rank, member.size, the_case.root)) {
    plan.output = {{*partner, 0, count}};
  }
  return plan;
}

void invoke(const Call& call) {
  Communicator& group = call.communicator;
  if (const auto partner = partner_of(group.rank(), group.size(), call.root)) {
    group.send_recv(call.queue, call.in, *partner, call.out, *partner, call.count, call.type);
  }
}

}  // namespace

Collective send_recv_pairs_step() {
  return {.name = "send_recv_pairs",
          .family = Family::other,
          .traits = kType | kSize | kRoot,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
