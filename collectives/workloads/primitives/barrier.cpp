// The barrier is checked by cause and effect, with no clocks: one rank is held back, and notes in
// the store that it is about to enter. A rank that has left and finds no such note left early.

#include <fmt/format.h>

#include <thread>

#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/shapes.hpp"
#include "collectives/workloads/workspace.hpp"

namespace collbench {
namespace {

/// Long enough for a rank that does not wait to get out and look.
constexpr std::chrono::milliseconds kHold{15};
/// The first check holds this many ranks in turn; each later one holds the next.
constexpr int kFirstHolds = 4;

class Barrier final : public Operation {
 public:
  explicit Barrier(const Stage& stage) : stage_(stage) {}

  void prepare(std::uint64_t call) override { call_ = call; }
  void call(Lane) override { stage_.communicator.barrier(); }

  Inspection inspect() override {
    Inspection inspection{.call = call_};
    const int size = stage_.seat.size;
    const int holds = size == 1 ? 0 : call_ == 0 ? std::min(size, kFirstHolds) : 1;
    for (int i = 0; i < holds; ++i) {
      const int held = static_cast<int>((stage_.seed % 1024 + holds_++) % stage_.seat.ranks());
      if (!waits_for(held) && !inspection.failed()) {
        inspection.explanations = {{Cause::left_early, -1, held}};
      }
    }
    return inspection;
  }

 private:
  bool waits_for(int held) {
    const Phase before = stage_.progress.enter(Phase::calling);
    stage_.progress.begin_call();
    if (stage_.seat.rank == held) {
      // A barrier that does not wait lets the holds overlap, and the first held rank go unseen.
      while (holds_ > 1 && !is_noted(holds_ - 1)) std::this_thread::sleep_for(kHold / 10);
      std::this_thread::sleep_for(kHold);
      stage_.store.set(key(), note(holds_));
    }
    stage_.communicator.barrier();
    stage_.device.wait();
    stage_.progress.enter(before);
    return is_noted(holds_);
  }

  std::string key() const { return fmt::format("barrier/{}", stage_.group); }

  /// Of fixed width, so that a later hold's note sorts after this one's.
  std::string note(std::uint64_t hold) const {
    return fmt::format("{:016x}/{:016x}", stage_.seed, hold);
  }

  bool is_noted(std::uint64_t hold) const {
    const std::string seen = stage_.store.get(key(), Clock::now()).value_or("");
    return seen.starts_with(note(hold).substr(0, 16)) && seen >= note(hold);
  }

  const Stage& stage_;
  std::uint64_t call_ = 0;
  std::uint64_t holds_ = 0;
};

Blueprint blueprint(const Case&, const Seat&) { return {Primitive::barrier}; }

}  // namespace

Collective barrier_collective() {
  return {.name = "barrier",
          .family = Family::core,
          .bus_factor = bus_once,
          .blueprint = blueprint,
          .make = make_operation<Barrier>};
}

}  // namespace collbench
