// The barrier is checked by cause and effect, with no clocks: one rank is delayed, and writes to
// the store just before it enters. A rank that has left and does not find that value left early.

#include <fmt/format.h>

#include <thread>

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

/// Long enough for a rank that does not wait to get out and look.
constexpr std::chrono::milliseconds kDelay{15};
/// The first check delays this many ranks in turn; each later one delays the next.
constexpr int kFirstDelays = 4;

class Barrier final : public Operation {
 public:
  explicit Barrier(const OperationContext& context) : context_(context) {}

  void prepare(std::uint64_t call) override { call_ = call; }
  void call(BufferSet) override { context_.communicator.barrier(context_.queue); }

  Inspection inspect() override {
    Inspection inspection{.call = call_};
    const int size = context_.member.size;
    const int delays = size == 1 ? 0 : call_ == 0 ? std::min(size, kFirstDelays) : 1;
    for (int i = 0; i < delays; ++i) {
      const int late =
          static_cast<int>((context_.seed % 1024 + delays_++) % context_.member.ranks());
      if (!waits_for(late) && !inspection.failed()) {
        inspection.explanations = {{Cause::left_early, -1, late}};
      }
    }
    return inspection;
  }

 private:
  bool waits_for(int late) {
    const Phase before = context_.progress.enter(Phase::calling);
    context_.calls.issue_and_start();
    if (context_.member.rank == late) {
      // A barrier that does not wait lets the delays overlap, and the first late rank go unseen.
      while (delays_ > 1 && !is_marked(delays_ - 1)) std::this_thread::sleep_for(kDelay / 10);
      std::this_thread::sleep_for(kDelay);
      context_.store.set(key(), marker(delays_));
    }
    context_.communicator.barrier(context_.queue);
    context_.queue.wait();
    context_.progress.enter(before);
    return is_marked(delays_);
  }

  std::string key() const { return "barrier/" + context_.calls.communicator(); }

  /// Of fixed width, so that a later delay's marker sorts after this one's.
  std::string marker(std::uint64_t delay) const {
    return fmt::format("{:016x}/{:016x}", context_.seed, delay);
  }

  bool is_marked(std::uint64_t delay) const {
    const std::string seen = context_.store.get(key(), Clock::now()).value_or("");
    return seen.starts_with(marker(delay).substr(0, 16)) && seen >= marker(delay);
  }

  const OperationContext& context_;
  std::uint64_t call_ = 0;
  std::uint64_t delays_ = 0;
};

BufferPlan buffer_plan(const Case&, const GroupMember&) { return {Primitive::barrier}; }

}  // namespace

Collective barrier_collective() {
  return {.name = "barrier",
          .family = Family::core,
          .bus_factor = bus_once,
          .buffer_plan = buffer_plan,
          .make = make_operation<Barrier>};
}

}  // namespace collbench
