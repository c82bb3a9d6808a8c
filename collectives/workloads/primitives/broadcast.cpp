#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::uint64_t count = whole_extent(the_case, seat.size).count;
  const bool is_root = seat.rank == the_case.root;
  if (is_root && !the_case.in_place && !seat.traits.broadcast_writes_root) {
    return {Primitive::broadcast, count, count};
  }
  return {Primitive::broadcast, count, is_root ? count : 0, {{the_case.root, 0, count}}};
}

void invoke(const Call& call) {
  call.communicator.broadcast(call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective broadcast_collective() {
  return {.name = "broadcast",
          .aliases = "bcast",
          .family = Family::core,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .blueprint = blueprint,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
