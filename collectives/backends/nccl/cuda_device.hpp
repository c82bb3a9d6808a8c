#pragma once

#include <memory>
#include <vector>

#include "collectives/backends/nccl/runtime.hpp"
#include "collectives/backends/nccl/staging.hpp"
#include "collectives/devices/device.hpp"

namespace collbench::nccl {

class CudaDevice : public Device {
 public:
  CudaDevice(std::shared_ptr<Runtime> runtime, std::size_t threads);

  Buffer allocate(std::size_t bytes) override;
  /// Memory from NCCL's allocator, registered with `comm` for zero-copy transfers.
  Buffer allocate_registered(std::size_t bytes, ncclComm_t comm);

  void write(std::byte* target, std::size_t bytes, const Producer& produce) override;
  void read(const std::byte* source, std::size_t bytes, const Consumer& consume) override;
  void upload(std::byte* target, std::span<const std::byte> source) override;
  void download(std::span<std::byte> target, const std::byte* source) override;
  void copy(std::byte* target, const std::byte* source, std::size_t bytes) override;
  void set(std::byte* target, std::byte value, std::size_t bytes) override;
  void wait() override { runtime_->wait_for_stream(); }

  void reserve_marks(std::size_t count) override;
  void mark(std::size_t slot) override;
  Microseconds between(std::size_t from, std::size_t to) override;

  Work capture(const Work& work) override;

  std::size_t free_bytes() const;
  /// Frees the marks and the pinned memory. Not a destructor, as it would wait for a stuck kernel.
  void free();

 private:
  Buffer owning(void* memory, Runtime::Task release) const;
  [[noreturn]] void reject_size(std::size_t bytes) const;
  CUgraph record(const Work& work);

  std::shared_ptr<Runtime> runtime_;
  const CudaApi& cuda_;
  CUstream stream_;
  Staging staging_;
  std::vector<CUevent> marks_;
  bool capturing_ = false;
};

}  // namespace collbench::nccl
