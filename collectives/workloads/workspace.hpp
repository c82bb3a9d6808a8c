#pragma once

#include <array>
#include <memory>

#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/guarded_buffer.hpp"

namespace collbench {

/// The buffers of a buffer plan in both sets, filled from the reference and compared with it.
///
/// Out of place, the timed set reads the same input from a little further on and writes to an
/// output of its own. In place it has a buffer of zeros, which no op changes, so that timing
/// never drifts into denormals. With several slots, each timed call goes on to the next one, so
/// that it does not find its data in a cache; the input of the later slots is zeros.
class Workspace {
 public:
  struct Pointers {
    const std::byte* in = nullptr;
    std::byte* out = nullptr;
  };

  /// The buffers come from `arena`, which may be of another device than the context's.
  Workspace(const OperationContext& context, Arena& arena, Queue& queue);

  /// What its buffers take from the arena, less their guards.
  static std::uint64_t elements(const Case& the_case, const GroupMember& member, CheckMode check);

  const BufferPlan& buffer_plan() const { return buffer_plan_; }

  Pointers use(BufferSet set) {
    timed_used_ |= set == BufferSet::timed;
    if (slots_ > 1 && set == BufferSet::timed) move_to_next_slot();
    return sets_[static_cast<std::size_t>(set)];
  }

  void prepare(std::uint64_t call);
  Inspection inspect();

 private:
  std::size_t bytes(std::uint64_t elements) const { return elements * size_of(type_); }
  Pointers checked() const { return sets_[static_cast<std::size_t>(BufferSet::checked)]; }
  void move_to_next_slot();
  std::uint64_t filled_input() const;
  Differences compare(const std::byte* data, const Segment& segment, std::uint64_t* digest);
  void describe(Inspection& inspection, const std::byte* data, const Segment& segment,
                const Differences& differences);
  void explain_output(Inspection& inspection, const std::vector<Differences>& differences);
  std::vector<std::byte> download(const std::byte* data, std::uint64_t count);

  const OperationContext& context_;
  BufferPlan buffer_plan_;
  Queue& queue_;
  DataType type_;
  GuardedBuffer input_;  // out of place only
  GuardedBuffer output_;
  GuardedBuffer timed_;
  std::array<Pointers, 2> sets_;
  bool timed_used_ = false;
  std::uint64_t slots_ = context_.the_case.slots;
  std::uint64_t next_slot_ = 0;
  Pointers first_slot_;
  std::uint64_t call_ = 0;
  std::unique_ptr<Pattern> pattern_;
  std::unique_ptr<Pattern> earlier_pattern_;
};

/// An operation whose buffers are a Workspace. It only has to say how to make the call.
class BufferOperation : public Operation {
 public:
  explicit BufferOperation(const OperationContext& context)
      : BufferOperation(context, context.arena, context.queue) {}
  BufferOperation(const OperationContext& context, Arena& arena, Queue& queue)
      : context_(context), workspace_(context, arena, queue) {}

  void prepare(std::uint64_t call) override { workspace_.prepare(call); }
  Inspection inspect() override { return workspace_.inspect(); }

 protected:
  const OperationContext& context_;
  Workspace workspace_;
};

/// The arguments of a collective that is a single call to the backend.
struct Call {
  Communicator& communicator;
  Queue& queue;
  const std::byte* in;
  std::byte* out;
  std::size_t count;
  DataType type;
  ReduceOp op;
  int root;
};

template <void (*kInvoke)(const Call&)>
std::unique_ptr<Operation> make_single_call(const OperationContext& context) {
  struct SingleCall final : BufferOperation {
    using BufferOperation::BufferOperation;

    void call(BufferSet set) override {
      const auto [in, out] = workspace_.use(set);
      const Case& the_case = context_.the_case;
      kInvoke({context_.communicator, context_.queue, in, out, workspace_.buffer_plan().call_count,
               the_case.type, the_case.op.value_or(ReduceOp::sum), the_case.root});
    }
  };
  return std::make_unique<SingleCall>(context);
}

template <class Composed>
std::unique_ptr<Operation> make_operation(const OperationContext& context) {
  return std::make_unique<Composed>(context);
}

}  // namespace collbench
