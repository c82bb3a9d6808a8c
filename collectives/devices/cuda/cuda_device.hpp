#pragma once

#include <memory>
#include <optional>

#include "collectives/devices/cuda/cuda_queue.hpp"
#include "collectives/devices/device.hpp"

namespace collbench {

class CudaDevice final : public Device {
 public:
  /// Opens a visible GPU, for one of a host's `local_size` ranks. Throws EnvironmentError.
  CudaDevice(const CudaApi& cuda, int ordinal, int local_size);

  std::optional<Gpu> gpu() const override;
  Buffer allocate(std::size_t bytes) override;
  Queue& main_queue() override { return *main_queue_; }
  std::unique_ptr<Queue> make_queue() override;
  std::unique_ptr<Event> make_event() override;
  void poll() override;
  void close() override;

  const std::shared_ptr<CudaContext>& context() const { return context_; }
  int compute_capability_major() const;

  /// Throws the OutOfMemory for an allocation that failed.
  [[noreturn]] void reject_size(std::size_t bytes) const;

 private:
  std::size_t free_bytes() const;

  CUdevice handle_;
  std::shared_ptr<CudaContext> context_;
  const CudaApi& cuda_;
  Staging staging_;
  std::unique_ptr<Queue> main_queue_;
};

}  // namespace collbench
