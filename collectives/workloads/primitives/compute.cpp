// Stands for a computation: it occupies its queue for a given time, which may be none.

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {

namespace {

class Compute final : public Operation {
 public:
  explicit Compute(const OperationContext& context) : context_(context) {}

  void prepare(std::uint64_t) override {}
  void call(BufferSet) override {
    const Microseconds duration = context_.the_case.duration;
    if (duration.count() > 0) context_.queue.compute(duration);
  }
  Inspection inspect() override { return {.has_output = false}; }

 private:
  const OperationContext& context_;
};

BufferPlan buffer_plan(const Case&, const GroupMember&) { return {Primitive::local}; }

}  // namespace

Collective compute_step() {
  return {.name = "compute",
          .family = Family::other,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_operation<Compute>};
}

}  // namespace collbench
