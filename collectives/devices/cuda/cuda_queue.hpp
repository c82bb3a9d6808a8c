#pragma once

#include "collectives/devices/cuda/cuda_context.hpp"
#include "collectives/devices/cuda/staging.hpp"
#include "collectives/devices/queue.hpp"

namespace collbench {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(CudaContext& context);
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override;

  bool is_reached() const override;
  Microseconds since(const Event& earlier) const override;

  static CUevent handle_of(const Event& event) {
    return static_cast<const CudaEvent&>(event).event_;
  }

 private:
  CudaContext& context_;
  CUevent event_ = nullptr;
};

/// A stream.
class CudaQueue final : public Queue {
 public:
  CudaQueue(CudaContext& context, Staging& staging)
      : context_(context),
        cuda_(context.cuda),
        staging_(staging),
        stream_(context.add_queue_stream()) {}
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override { context_.remove_queue_stream(stream_); }

  static CUstream stream_of(const Queue& queue) {
    return static_cast<const CudaQueue&>(queue).stream_;
  }

  void write(std::byte* target, std::size_t bytes, const Producer& produce) override;
  void read(const std::byte* source, std::size_t bytes, const Consumer& consume) override;
  void upload(std::byte* target, std::span<const std::byte> source) override;
  void download(std::span<std::byte> target, const std::byte* source) override;
  void copy(std::byte* target, const std::byte* source, std::size_t bytes) override;
  void set(std::byte* target, std::byte value, std::size_t bytes) override;
  void delay(Microseconds duration) override;
  void record(Event& event) override;
  void wait_for(const Event& event) override;
  void wait() override;
  Work capture(const Work& work) override;

 private:
  CUgraph record_graph(const Work& work);

  CudaContext& context_;
  const CudaApi& cuda_;
  Staging& staging_;
  CUstream stream_;
  bool capturing_ = false;
};

}  // namespace collbench
