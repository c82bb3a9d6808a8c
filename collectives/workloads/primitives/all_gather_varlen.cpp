// Each rank holds a tensor of its own shape, and every rank ends with all of them.

#include <algorithm>

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/primitives/metadata_exchange.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

constexpr std::array<std::string_view, 2> kStrategies{"padded", "native"};
constexpr std::size_t kMostDimensions = 4;

bool pads(const Case& the_case) { return the_case.strategy == kStrategies[0]; }

Extent extent(const Case& the_case, int ranks) {
  const std::uint64_t count = std::max(the_case.elements(), static_cast<std::uint64_t>(ranks));
  return {count * size_of(the_case.type), count};
}

std::vector<std::size_t> counts_of(const Case& the_case, int ranks) {
  return shares_of_total(the_case.skew, extent(the_case, ranks).count, ranks);
}

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::vector<std::size_t> counts = counts_of(the_case, member.size);
  BufferPlan plan{Primitive::all_gather_varlen, extent(the_case, member.size).count,
                  counts[member.index()]};
  for (int rank = 0; rank < member.size; ++rank) {
    plan.output.push_back({rank, 0, counts[static_cast<std::size_t>(rank)]});
  }
  if (pads(the_case)) {
    plan.primitive = Primitive::all_gather;
    plan.call_count = counts.back();
    plan.scratch = (member.ranks() + 1) * counts.back();
  }
  return plan;
}

std::size_t dimensions_of(std::size_t rank) { return 1 + rank % kMostDimensions; }

/// Each rank's number of elements and of dimensions.
std::vector<std::int64_t> sizes_of(const std::vector<std::size_t>& counts) {
  std::vector<std::int64_t> numbers;
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    numbers.push_back(static_cast<std::int64_t>(counts[rank]));
    numbers.push_back(static_cast<std::int64_t>(dimensions_of(rank)));
  }
  return numbers;
}

/// Each rank's dimensions, whose product is its count, padded with -1 to a common length.
std::vector<std::int64_t> shapes_of(const std::vector<std::size_t>& counts) {
  std::vector<std::int64_t> numbers(counts.size() * kMostDimensions, -1);
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    std::int64_t* const shape = &numbers[rank * kMostDimensions];
    shape[0] = static_cast<std::int64_t>(counts[rank]);
    for (std::size_t axis = 1; axis < dimensions_of(rank); ++axis) {
      shape[axis] = 7;
      while (shape[0] % shape[axis] != 0) --shape[axis];
      shape[0] /= shape[axis];
    }
  }
  return numbers;
}

class AllGatherVarlen final : public Operation {
 public:
  explicit AllGatherVarlen(const OperationContext& context)
      : context_(context),
        counts_(counts_of(context.the_case, context.member.size)),
        sizes_(context, "exchanged sizes", sizes_of(counts_)),
        shapes_(context, "exchanged shapes", shapes_of(counts_)),
        padded_(padded_buffer(1)),
        gathered_(padded_buffer(context.member.ranks())),
        workspace_(context, context.arena, context.queue) {}

  void prepare(std::uint64_t call) override {
    workspace_.prepare(call);
    sizes_.poison();
    shapes_.poison();
    gathered_.set(poison_byte(type()));
  }

  void call(BufferSet set) override {
    const auto [in, out] = workspace_.use(set);
    if (pads(context_.the_case)) sizes_.exchange();
    shapes_.exchange();
    context_.phases.lap("shapes");
    if (pads(context_.the_case)) return gather_padded(in, out);
    context_.communicator.all_gather_varlen(context_.queue, in, out, counts_, type());
    context_.phases.lap("gather");
  }

  Inspection inspect() override {
    Inspection inspection = workspace_.inspect();
    sizes_.report_to(inspection);
    shapes_.report_to(inspection);
    check_guards({&padded_, &gathered_}, inspection);
    return inspection;
  }

 private:
  DataType type() const { return context_.the_case.type; }
  std::size_t bytes(std::size_t count) const { return count * size_of(type()); }

  GuardedBuffer padded_buffer(std::size_t blocks) const {
    if (!pads(context_.the_case)) return {};
    return {context_.arena, context_.queue, blocks * bytes(counts_.back())};
  }

  void gather_padded(const std::byte* in, std::byte* out) {
    Queue& queue = context_.queue;
    const std::size_t own_bytes = bytes(counts_[context_.member.index()]);
    queue.copy(padded_.data(), in, own_bytes);
    queue.set(padded_.data() + own_bytes, std::byte{0}, padded_.bytes() - own_bytes);
    context_.phases.lap("pad");
    context_.communicator.all_gather(context_.queue, padded_.data(), gathered_.data(),
                                     counts_.back(), type());
    context_.phases.lap("gather");
    for (std::size_t rank = 0; rank < counts_.size(); ++rank) {
      queue.copy(out, gathered_.data() + rank * padded_.bytes(), bytes(counts_[rank]));
      out += bytes(counts_[rank]);
    }
    context_.phases.lap("trim");
  }

  const OperationContext& context_;
  std::vector<std::size_t> counts_;
  MetadataExchange sizes_;
  MetadataExchange shapes_;
  GuardedBuffer padded_;
  GuardedBuffer gathered_;
  // Last, as its size differs by rank and would shift the others in the arena.
  Workspace workspace_;
};

}  // namespace

Collective all_gather_varlen_collective() {
  return {.name = "all_gather_varlen",
          .aliases = "allgatherv varlen",
          .family = Family::core,
          .traits = kType | kSize | kSkew | kWaitsOnHost | kHasPhases,
          .strategies = kStrategies,
          .extent = extent,
          .bus_factor = bus_all_but_own,
          .buffer_plan = buffer_plan,
          .make = make_operation<AllGatherVarlen>};
}

}  // namespace collbench
