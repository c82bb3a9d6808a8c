#include "collectives/workloads/collectives.hpp"

#include <array>

namespace collbench {

std::span<const Collective> all_collectives() {
  static const std::array kCollectives{
      all_reduce_collective(),
      broadcast_collective(),
      all_gather_collective(),
      all_gather_varlen_collective(),
      all_gather_object_collective(),
      barrier_collective(),
      reduce_collective(),
      reduce_scatter_collective(),
      gather_collective(),
      scatter_collective(),
      all_to_all_collective(),
      all_to_all_varlen_collective(),
      send_recv_collective(),
      grad_sync_collective(),
      param_sync_collective(),
      buffer_sync_collective(),
      metric_sync_collective(),
  };
  return kCollectives;
}

std::span<const Collective> all_other_steps() {
  static const std::array kSteps{send_step(), receive_step(), send_recv_pairs_step(), copy_step(),
                                 compute_step()};
  return kSteps;
}

const Collective& step_named(std::string_view name) {
  if (const Collective* other = find_named(all_other_steps(), name)) return *other;
  return row_named(all_collectives(), "collective", name);
}

}  // namespace collbench
