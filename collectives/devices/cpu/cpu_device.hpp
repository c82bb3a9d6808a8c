#pragma once

#include <vector>

#include "collectives/devices/cpu/cpu_queue.hpp"
#include "collectives/devices/device.hpp"

namespace collbench {

/// Ordinary memory.
class CpuDevice final : public Device {
 public:
  std::optional<Gpu> gpu() const override { return std::nullopt; }
  Buffer allocate(std::size_t bytes) override;
  Queue& main_queue() override { return main_queue_; }
  std::unique_ptr<Queue> make_queue() override;
  std::unique_ptr<Event> make_event() override;
  void poll() override;
  void close() override {}

 private:
  friend class CpuQueue;

  std::vector<CpuQueue*> queues_;
  CpuQueue main_queue_{*this, /*is_blocking=*/true};
};

}  // namespace collbench
