#include "collectives/job/job_settings.hpp"

#include "collectives/core/text.hpp"

namespace collbench {

void require_equal_hosts(int virtual_hosts, int world_size) {
  if (world_size % virtual_hosts == 0) return;
  throw UsageError("--virtual-hosts {} does not divide {} evenly. Use a number that does.",
                   virtual_hosts, counted(static_cast<std::size_t>(world_size), "rank"));
}

}  // namespace collbench
