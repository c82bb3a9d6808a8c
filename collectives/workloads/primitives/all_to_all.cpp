#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::uint64_t count = block_extent(the_case, seat.size).count;
  return {Primitive::all_to_all, count, seat.ranks() * count,
          from_every_rank(seat, seat.index() * count, count)};
}

void invoke(const Call& call) {
  call.communicator.all_to_all(call.in, call.out, call.count, call.type);
}

}  // namespace

Collective all_to_all_collective() {
  return {.name = "all_to_all",
          .aliases = "a2a",
          .family = Family::other,
          .traits = kType | kSize,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .blueprint = blueprint,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
