#include "collectives/diagnose/probe/batch.hpp"

#include <algorithm>

namespace collbench {
namespace {

struct BatchStart {
  std::string step;
  std::uint32_t first_id = 0;  // an order with a lower one is of an earlier batch
  int turns = 1;
};
void fields(auto& wire, BatchStart& it) { wire(it.step, it.first_id, it.turns); }

/// Orders go through the store, because a broadcast of all of them to all ranks grows as N^2.
std::string order_key(int rank) { return fmt::format("probe/{}", rank); }

/// Waits for all ranks, and returns those whose probes have failed.
std::vector<int> wait_for_all(Session& session, const Prober& prober) {
  return session.agree(prober.has_failed(), [](const auto& failures) {
    std::vector<int> ranks;
    for (std::size_t rank = 0; rank < failures.size(); ++rank) {
      if (failures[rank].value_or(false)) ranks.push_back(static_cast<int>(rank));
    }
    return ranks;
  });
}

std::vector<std::optional<ProbeOutcome>> run_batch(Session& session, Prober& prober,
                                                   const BatchStart& call) {
  std::optional<ProbeOrder> order;
  if (const auto stored = session.get(order_key(session.rank()), Clock::now())) {
    order = from_wire<ProbeOrder>(*stored);
    if (order->id < call.first_id) order.reset();
  }
  session.progress().begin_call(call.step, order ? fmt::format("probe {}", order->id) : "");
  if (order) prober.prepare(*order);

  // Rails must send the same way at the same time, or they would not all be under the same load.
  for (const bool outward : {true, false}) {
    for (int turn = 0; turn < call.turns; ++turn) {
      const std::vector<int> failed = wait_for_all(session, prober);
      if (order && order->turn.value_or(0) == turn &&
          !std::ranges::binary_search(failed, order->peer)) {
        prober.transfer(outward);
      }
    }
  }
  // Checking would take processors from transfers, and closing could cut off an acknowledgement.
  wait_for_all(session, prober);
  return session.gather(prober.finish());
}

}  // namespace

std::vector<std::optional<ProbeOutcome>> lead_batch(Session& session, Prober& prober,
                                                    const ProbeBatch& batch,
                                                    const std::string& step) {
  BatchStart call{step, UINT32_MAX};
  for (const auto& [rank, order] : batch) {
    session.set(order_key(rank), to_wire(order));
    call.first_id = std::min(call.first_id, order.id);
    call.turns = std::max(call.turns, order.turn.value_or(0) + 1);
  }
  session.broadcast(std::optional(call));
  return run_batch(session, prober, call);
}

void end_batches(Session& session) { session.broadcast(std::optional<BatchStart>()); }

void follow_batches(Session& session, Prober& prober) {
  while (const auto call = session.broadcast(std::optional<BatchStart>())) {
    run_batch(session, prober, *call);
  }
}

}  // namespace collbench
