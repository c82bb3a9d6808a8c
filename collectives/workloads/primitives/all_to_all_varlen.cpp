// Tokens routed to experts: the skew says how popular each receiving rank is.

#include <numeric>

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

/// What a rank sends to each other. The busiest receiver gets an all_to_all's share from everyone.
/// Odd senders have half as much for the rest, so that blocks differ by sender too.
std::vector<std::size_t> routes(const Case& the_case, int ranks, int sender) {
  std::vector<std::size_t> counts =
      shares_up_to(the_case.skew, block_extent(the_case, ranks).count, ranks);
  if (sender % 2 == 1 && the_case.skew != Skew::even) {
    for (std::size_t rank = 0; rank + 1 < counts.size(); ++rank) counts[rank] /= 2;
  }
  return counts;
}

std::size_t sum_before(const std::vector<std::size_t>& counts, int rank) {
  return std::accumulate(counts.begin(), counts.begin() + rank, std::size_t{0});
}

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  BufferPlan plan{Primitive::all_to_all_varlen,
                  block_extent(the_case, member.size).count * member.ranks(),
                  sum_before(routes(the_case, member.size, member.rank), member.size)};
  plan.output.resize(member.ranks());
  for (const int parity : {0, 1}) {
    const std::vector<std::size_t> counts = routes(the_case, member.size, parity);
    const std::size_t first = sum_before(counts, member.rank);
    for (int sender = parity; sender < member.size; sender += 2) {
      plan.output[static_cast<std::size_t>(sender)] = {sender, first, counts[member.index()]};
    }
  }
  return plan;
}

class AllToAllVarlen final : public BufferOperation {
 public:
  explicit AllToAllVarlen(const OperationContext& context)
      : BufferOperation(context),
        sent_(routes(context.the_case, context.member.size, context.member.rank)) {
    for (const Segment& segment : workspace_.buffer_plan().output) {
      received_.push_back(segment.count);
    }
  }

  void call(BufferSet set) override {
    const auto [in, out] = workspace_.use(set);
    context_.communicator.all_to_all_varlen(context_.queue, in, sent_, out, received_,
                                            context_.the_case.type);
  }

 private:
  std::vector<std::size_t> sent_;
  std::vector<std::size_t> received_;
};

}  // namespace

Collective all_to_all_varlen_collective() {
  return {.name = "all_to_all_varlen",
          .aliases = "alltoallv",
          .family = Family::other,
          .traits = kType | kSize | kSkew,
          .extent = block_extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_operation<AllToAllVarlen>};
}

}  // namespace collbench
