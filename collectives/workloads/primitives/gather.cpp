#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::uint64_t count = block_extent(the_case, seat.size).count;
  if (seat.rank != the_case.root) return {Primitive::gather, count, count};
  return {.primitive = Primitive::gather,
          .call_count = count,
          .input = count,
          .output = from_every_rank(seat, 0, count),
          .input_offset = seat.index() * count};
}

void invoke(const Call& call) {
  call.communicator.gather(call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective gather_collective() {
  return {.name = "gather",
          .family = Family::other,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .blueprint = blueprint,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
