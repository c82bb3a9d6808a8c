// The training patterns that make a model's tensors the same on every rank: grad_sync, param_sync
// and buffer_sync. The tensors lie end to end, so that one check covers them all.

#include <fmt/format.h>

#include <algorithm>

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

constexpr std::array<std::string_view, 3> kStrategies{"per_tensor", "flat", "bucketed"};

using Choose = bool (Tensor::*)() const;

struct Slice {
  const Tensor* tensor;
  std::uint64_t first;
};

/// The tensors that travel in one call.
struct Bucket {
  std::vector<Slice> slices;
  std::uint64_t count = 0;
};

bool packs(const Case& the_case) { return the_case.strategy != kStrategies[0]; }

/// As PyTorch's DistributedDataParallel fills them: from the last tensor back, which is the order
/// of the backward pass, each until it reaches its size.
std::vector<Bucket> buckets_of(const Case& the_case, Choose chosen) {
  const std::uint64_t full_bytes = !packs(the_case)             ? 0
                                   : the_case.bucket_bytes != 0 ? the_case.bucket_bytes
                                                                : UINT64_MAX;
  std::vector<Slice> slices;
  std::uint64_t first = 0;
  for (const Tensor& tensor : the_case.model->tensors) {
    if (!(tensor.*chosen)() || tensor.count == 0) continue;
    slices.push_back({&tensor, first});
    first += tensor.count;
  }
  std::vector<Bucket> buckets;
  for (auto slice = slices.rbegin(); slice != slices.rend(); ++slice) {
    if (buckets.empty() || buckets.back().count * size_of(the_case.type) >= full_bytes) {
      buckets.emplace_back();
    }
    buckets.back().slices.push_back(*slice);
    buckets.back().count += slice->tensor->count;
  }
  for (Bucket& bucket : buckets) std::ranges::reverse(bucket.slices);
  return buckets;
}

template <Choose kChosen>
Extent extent(const Case& the_case, int) {
  std::uint64_t count = 0;
  for (const Tensor& tensor : the_case.model->tensors) {
    count += (tensor.*kChosen)() ? tensor.count : 0;
  }
  return {count * size_of(the_case.type), count};
}

template <Choose kChosen>
BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = extent<kChosen>(the_case, member.size).count;
  BufferPlan plan{Primitive::all_reduce, 0, count, {{kReduced, 0, count}}};
  if (!the_case.op) {
    plan = {Primitive::broadcast,
            0,
            member.rank == the_case.root ? count : 0,
            {{the_case.root, 0, count}}};
  }
  for (const Bucket& bucket : buckets_of(the_case, kChosen)) {
    plan.call_count = std::max(plan.call_count, bucket.count);
  }
  plan.scratch = packs(the_case) ? plan.call_count : 0;
  // Training code zeroes what is not finite after averaging, and relies on all ranks agreeing.
  plan.first_data = DataKind::non_finite;
  return plan;
}

template <Choose kChosen>
class ModelSync final : public BufferOperation {
 public:
  explicit ModelSync(const OperationContext& context)
      : BufferOperation(context),
        buckets_(buckets_of(context.the_case, kChosen)),
        flat_(context.arena, context.queue, bytes(workspace_.buffer_plan().scratch)) {}

  void prepare(std::uint64_t call) override {
    BufferOperation::prepare(call);
    flat_.set(poison_byte(context_.the_case.type));
  }

  void call(BufferSet set) override {
    std::byte* const tensors = workspace_.use(set).out;
    for (const Bucket& bucket : buckets_) {
      if (packs(context_.the_case)) {
        send_packed(tensors, bucket);
      } else {
        send(tensors + bytes(bucket.slices.front().first), bucket.count);
      }
    }
    if (!packs(context_.the_case)) context_.phases.lap("communicate");
  }

  Inspection inspect() override {
    Inspection inspection = BufferOperation::inspect();
    if (inspection.wrong_elements > 0) name_tensor(inspection);
    check_guards({&flat_}, inspection);
    return inspection;
  }

 private:
  std::size_t bytes(std::uint64_t count) const { return count * size_of(context_.the_case.type); }

  void send(std::byte* data, std::uint64_t count) {
    const Case& the_case = context_.the_case;
    context_.calls.issue_and_start();
    if (the_case.op) {
      context_.communicator.all_reduce(context_.queue, data, data, count, the_case.type,
                                       *the_case.op);
    } else {
      context_.communicator.broadcast(context_.queue, data, data, count, the_case.type,
                                      the_case.root);
    }
  }

  void send_packed(std::byte* tensors, const Bucket& bucket) {
    const bool reduces = context_.the_case.op.has_value();
    const bool is_root = context_.member.rank == context_.the_case.root;
    const auto copy_each = [&](bool into_flat) {
      for (const Slice& slice : bucket.slices) {
        std::byte* const loose = tensors + bytes(slice.first);
        std::byte* const packed = flat_.data() + bytes(slice.first - bucket.slices.front().first);
        context_.queue.copy(into_flat ? packed : loose, into_flat ? loose : packed,
                            bytes(slice.tensor->count));
      }
    };
    if (reduces || is_root) copy_each(/*into_flat=*/true);
    context_.phases.lap("pack");
    send(flat_.data(), bucket.count);
    context_.phases.lap("communicate");
    if (reduces || !is_root) copy_each(/*into_flat=*/false);
    context_.phases.lap("unpack");
  }

  void name_tensor(Inspection& inspection) const {
    for (const Bucket& bucket : buckets_) {
      for (const Slice& slice : bucket.slices) {
        if (inspection.first_index - slice.first >= slice.tensor->count) continue;
        inspection.first_index -= slice.first;
        inspection.place = fmt::format("the tensor '{}'", slice.tensor->name);
        return;
      }
    }
  }

  std::vector<Bucket> buckets_;
  GuardedBuffer flat_;
};

template <Choose kChosen>
Collective row(std::string_view name, unsigned traits, std::span<const std::string_view> strategies,
               double (*bus_factor)(int)) {
  return {.name = name,
          .family = Family::training,
          .traits = traits | kType | kModel | kAlwaysInPlace | kHasPhases,
          .strategies = strategies,
          .extent = extent<kChosen>,
          .bus_factor = bus_factor,
          .buffer_plan = buffer_plan<kChosen>,
          .make = make_operation<ModelSync<kChosen>>};
}

}  // namespace

Collective grad_sync_collective() {
  return row<&Tensor::is_parameter>("grad_sync", kAlwaysMean, kStrategies, bus_all_but_own_twice);
}

Collective param_sync_collective() {
  return row<&Tensor::is_parameter>("param_sync", kRoot, std::span(kStrategies).first(2), bus_once);
}

Collective buffer_sync_collective() {
  return row<&Tensor::is_statistic>("buffer_sync", kAlwaysMean,
                                    std::span(kStrategies).subspan(1, 1), bus_all_but_own_twice);
}

}  // namespace collbench
