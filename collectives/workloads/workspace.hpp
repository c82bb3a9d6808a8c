#pragma once

#include <array>
#include <memory>

#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/guarded_buffer.hpp"

namespace collbench {

/// The buffers of a blueprint in both lanes, filled from the reference and held against it.
///
/// Out of place, the spare lane reads the same input from a little further on and writes to an
/// output of its own. In place it has a buffer of zeros, which no op changes, so that timing
/// never drifts into denormals.
class Workspace {
 public:
  struct Pointers {
    const std::byte* in = nullptr;
    std::byte* out = nullptr;
  };

  /// `host` holds the buffers in place of the back end's device, if it is given.
  Workspace(const Stage& stage, Blueprint blueprint, Device* host = nullptr);

  static std::uint64_t elements(const Blueprint& blueprint, bool in_place, CheckMode check);

  const Blueprint& blueprint() const { return blueprint_; }

  Pointers use(Lane lane) {
    spare_used_ |= lane == Lane::spare;
    return lanes_[static_cast<std::size_t>(lane)];
  }

  void prepare(std::uint64_t call);
  Inspection inspect();

 private:
  std::size_t bytes(std::uint64_t elements) const { return elements * size_of(type_); }
  Pointers checked() const { return lanes_[static_cast<std::size_t>(Lane::checked)]; }
  std::uint64_t filled_input() const;
  Differences compare(const std::byte* data, const Segment& segment, std::uint64_t* digest);
  void describe(Inspection& inspection, const std::byte* data, const Segment& segment,
                const Differences& differences);
  void explain_output(Inspection& inspection, const std::vector<Differences>& differences);
  std::vector<std::byte> download(const std::byte* data, std::uint64_t count);

  const Stage& stage_;
  Blueprint blueprint_;
  Device& device_;
  DataType type_;
  GuardedBuffer input_;  // out of place only
  GuardedBuffer output_;
  GuardedBuffer spare_;
  std::array<Pointers, 2> lanes_;
  bool spare_used_ = false;
  std::uint64_t call_ = 0;
  std::unique_ptr<Pattern> pattern_;
  std::unique_ptr<Pattern> earlier_pattern_;
};

/// An operation whose buffers are a Workspace. It only has to say how to make the call.
class BufferOperation : public Operation {
 public:
  explicit BufferOperation(const Stage& stage, Device* host = nullptr)
      : stage_(stage),
        workspace_(stage, stage.the_case.collective->blueprint(stage.the_case, stage.seat), host) {}

  void prepare(std::uint64_t call) override { workspace_.prepare(call); }
  Inspection inspect() override { return workspace_.inspect(); }

 protected:
  const Stage& stage_;
  Workspace workspace_;
};

/// The arguments of a collective that is a single call to the back end.
struct Call {
  Communicator& communicator;
  const std::byte* in;
  std::byte* out;
  std::size_t count;
  DataType type;
  ReduceOp op;
  int root;
};

template <void (*kInvoke)(const Call&)>
std::unique_ptr<Operation> make_single_call(const Stage& stage) {
  struct SingleCall final : BufferOperation {
    using BufferOperation::BufferOperation;

    void call(Lane lane) override {
      const auto [in, out] = workspace_.use(lane);
      const Case& the_case = stage_.the_case;
      kInvoke({stage_.communicator, in, out, workspace_.blueprint().call_count, the_case.type,
               the_case.op.value_or(ReduceOp::sum), the_case.root});
    }
  };
  return std::make_unique<SingleCall>(stage);
}

template <class Composed>
std::unique_ptr<Operation> make_operation(const Stage& stage) {
  return std::make_unique<Composed>(stage);
}

}  // namespace collbench
