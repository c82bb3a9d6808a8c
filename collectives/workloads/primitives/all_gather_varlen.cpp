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

Blueprint blueprint(const Case& the_case, const Seat& seat) {
  const std::vector<std::size_t> counts = counts_of(the_case, seat.size);
  Blueprint plan{Primitive::all_gather_varlen, extent(the_case, seat.size).count,
                 counts[seat.index()]};
  for (int rank = 0; rank < seat.size; ++rank) {
    plan.output.push_back({rank, 0, counts[static_cast<std::size_t>(rank)]});
  }
  if (pads(the_case)) {
    plan.primitive = Primitive::all_gather;
    plan.call_count = counts.back();
    plan.scratch = (seat.ranks() + 1) * counts.back();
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

class AllGatherVarlen final : public BufferOperation {
 public:
  explicit AllGatherVarlen(const Stage& stage)
      : BufferOperation(stage),
        counts_(counts_of(stage.the_case, stage.seat.size)),
        sizes_(stage, "exchanged sizes", sizes_of(counts_)),
        shapes_(stage, "exchanged shapes", shapes_of(counts_)) {
    if (!pads(stage.the_case)) return;
    padded_ = {stage.device, &stage.communicator, bytes(counts_.back())};
    gathered_ = {stage.device, &stage.communicator, stage.seat.ranks() * padded_.bytes()};
  }

  void prepare(std::uint64_t call) override {
    BufferOperation::prepare(call);
    sizes_.poison();
    shapes_.poison();
    gathered_.set(poison_byte(type()));
  }

  void call(Lane lane) override {
    const auto [in, out] = workspace_.use(lane);
    if (pads(stage_.the_case)) sizes_.exchange();
    shapes_.exchange();
    stage_.phases.lap("shapes");
    if (pads(stage_.the_case)) return gather_padded(in, out);
    stage_.communicator.all_gather_varlen(in, out, counts_, type());
    stage_.phases.lap("gather");
  }

  Inspection inspect() override {
    Inspection inspection = BufferOperation::inspect();
    sizes_.report_to(inspection);
    shapes_.report_to(inspection);
    check_guards({&padded_, &gathered_}, inspection);
    return inspection;
  }

 private:
  DataType type() const { return stage_.the_case.type; }
  std::size_t bytes(std::size_t count) const { return count * size_of(type()); }

  void gather_padded(const std::byte* in, std::byte* out) {
    Device& device = stage_.device;
    const std::size_t own_bytes = bytes(counts_[stage_.seat.index()]);
    device.copy(padded_.data(), in, own_bytes);
    device.set(padded_.data() + own_bytes, std::byte{0}, padded_.bytes() - own_bytes);
    stage_.phases.lap("pad");
    stage_.communicator.all_gather(padded_.data(), gathered_.data(), counts_.back(), type());
    stage_.phases.lap("gather");
    for (std::size_t rank = 0; rank < counts_.size(); ++rank) {
      device.copy(out, gathered_.data() + rank * padded_.bytes(), bytes(counts_[rank]));
      out += bytes(counts_[rank]);
    }
    stage_.phases.lap("trim");
  }

  std::vector<std::size_t> counts_;
  MetadataExchange sizes_;
  MetadataExchange shapes_;
  GuardedBuffer padded_;
  GuardedBuffer gathered_;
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
          .blueprint = blueprint,
          .make = make_operation<AllGatherVarlen>};
}

}  // namespace collbench
