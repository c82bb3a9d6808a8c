#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::uint64_t count = block_extent(the_case, seat.size).count;
  const Segment own{the_case.root, seat.index() * count, count};
  if (seat.rank != the_case.root) return {Primitive::scatter, count, 0, {own}};
  return {.primitive = Primitive::scatter,
          .call_count = count,
          .input = seat.ranks() * count,
          .output = {own},
          .output_offset = own.first};
}

void invoke(const Call& call) {
  call.communicator.scatter(call.in, call.out, call.count, call.type, call.root);
}

}  // namespace

Collective scatter_collective() {
  return {.name = "scatter",
          .family = Family::other,
          .traits = kType | kSize | kRoot | kPlacement,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .blueprint = blueprint,
          .make = make_single_call<invoke>};
}

}  // namespace collbench
