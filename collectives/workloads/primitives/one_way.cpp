// In each group, one rank sends to another. The n-th receive step between two ranks gets the data
// of their n-th send step.

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {

namespace {

BufferPlan send_plan(const Case& the_case, const GroupMember& member) {
  if (member.rank != the_case.root) return {Primitive::local};
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  return {Primitive::send, count, count};
}

BufferPlan receive_plan(const Case& the_case, const GroupMember& member) {
  if (member.rank != the_case.receiver) return {Primitive::local};
  const std::uint64_t count = whole_extent(the_case, member.size).count;
  return {Primitive::receive, count, 0, {{the_case.root, 0, count}}};
}

class OneWay final : public BufferOperation {
 public:
  using BufferOperation::BufferOperation;

  void call(BufferSet set) override {
    const auto [in, out] = workspace_.use(set);
    const BufferPlan& plan = workspace_.buffer_plan();
    const Case& the_case = context_.the_case;
    if (plan.primitive == Primitive::send) {
      context_.communicator.send(context_.queue, in, plan.call_count, the_case.type,
                                 the_case.receiver);
    } else if (plan.primitive == Primitive::receive) {
      context_.communicator.receive(context_.queue, out, plan.call_count, the_case.type,
                                    the_case.root);
    }
  }
};

Collective row(std::string_view name, BufferPlan (*plan)(const Case&, const GroupMember&)) {
  return {.name = name,
          .family = Family::other,
          .traits = kType | kSize | kRoot | kOneWay,
          .extent = whole_extent,
          .bus_factor = bus_once,
          .buffer_plan = plan,
          .make = make_operation<OneWay>};
}

}  // namespace

Collective send_step() { return row("send", send_plan); }

Collective receive_step() {
  Collective receive = row("receive", receive_plan);
  receive.aliases = "recv";
  return receive;
}

}  // namespace collbench
