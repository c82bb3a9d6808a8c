#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::uint64_t count = block_extent(the_case, seat.size).count;
  const Segment own{kReduced, seat.index() * count, count};
  return {.primitive = Primitive::reduce_scatter,
          .call_count = count,
          .input = seat.ranks() * count,
          .output = {own},
          .output_offset = own.first};
}

void invoke(const Call& call) {
  call.communicator.reduce_scatter(call.in, call.out, call.count, call.type, call.op);
}

}  // namespace

Collective reduce_scatter_collective() {
  return {.name = "reduce_scatter",
          .family = Family::other,
          .traits = kOp | kType | kSize | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .blueprint = blueprint,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
