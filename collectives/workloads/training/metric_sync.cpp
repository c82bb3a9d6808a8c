// Reducing logged numbers: from host values to host values, the copies included.

#include "collectives/devices/cpu/cpu_device.hpp"
#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

constexpr std::array<std::string_view, 3> kStrategies{"scalar", "per_key", "flat"};
constexpr std::uint64_t kDictionaryKeys = 32;

Extent extent(const Case& the_case, int) {
  const std::uint64_t count = the_case.strategy == kStrategies[0] ? 1 : kDictionaryKeys;
  return {count * size_of(the_case.type), count};
}

BufferPlan buffer_plan(const Case& the_case, const GroupMember& member) {
  const std::uint64_t count = extent(the_case, member.size).count;
  const std::uint64_t per_call = the_case.strategy == kStrategies[2] ? count : 1;
  return {Primitive::all_reduce, per_call, count, {{kReduced, 0, count}}};
}

/// A base class, so that it exists before the workspace that lives on it.
struct HostMemory {
  static constexpr std::size_t kBytes = 64 * kKiB;  // for three small buffers and their guards

  explicit HostMemory(std::size_t misalign_bytes)
      : memory(host.allocate(kBytes + 3 * misalign_bytes)),
        arena({memory.get(), kBytes + 3 * misalign_bytes}) {}

  CpuDevice host;
  Buffer memory;
  Arena arena;
};

class MetricSync final : private HostMemory, public BufferOperation {
 public:
  explicit MetricSync(const OperationContext& context)
      : HostMemory(context.the_case.misalign * size_of(context.the_case.type)),
        BufferOperation(context, arena, host.main_queue()),
        staged_(context.arena, context.queue,
                workspace_.buffer_plan().call_count * size_of(context.the_case.type)) {}

  void call(BufferSet set) override {
    const Case& the_case = context_.the_case;
    const auto [in, out] = workspace_.use(set);
    for (std::size_t done = 0; done < the_case.bytes; done += staged_.bytes()) {
      context_.queue.upload(staged_.data(), {in + done, staged_.bytes()});
      context_.communicator.all_reduce(context_.queue, staged_.data(), staged_.data(),
                                       workspace_.buffer_plan().call_count, the_case.type,
                                       the_case.op.value_or(ReduceOp::sum));
      context_.queue.download({out + done, staged_.bytes()}, staged_.data());
    }
  }

  Inspection inspect() override {
    Inspection inspection = BufferOperation::inspect();
    check_guards({&staged_}, inspection);
    return inspection;
  }

 private:
  GuardedBuffer staged_;
};

}  // namespace

Collective metric_sync_collective() {
  return {.name = "metric_sync",
          .family = Family::training,
          .traits = kOp | kType | kWaitsOnHost,
          .strategies = kStrategies,
          .extent = extent,
          .bus_factor = bus_all_but_own_twice,
          .buffer_plan = buffer_plan,
          .make = make_operation<MetricSync>};
}

}  // namespace collbench
