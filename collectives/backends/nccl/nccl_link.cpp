#include "collectives/backends/nccl/nccl_link.hpp"

#include <utility>

#include "collectives/devices/cuda/cuda_queue.hpp"

namespace collbench::nccl {
namespace {

class NcclLink : public Link {
 public:
  NcclLink(std::shared_ptr<Runtime> runtime, int rank, int peer)
      : runtime_(std::move(runtime)),
        stream_(runtime_->context->new_stream()),
        rank_(rank),
        peer_(peer) {}
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;
  ~NcclLink() override { close(true); }

  void connect(const ncclUniqueId& id, Deadline deadline) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    step("connect to", deadline,
         [&] { return runtime_->nccl.init(&comm_, 2, id, rank_, &config); });
  }

  void send(const std::byte* in, std::size_t bytes, Deadline deadline) override {
    step("send to", deadline, [&] { return start({const_cast<std::byte*>(in), bytes, true}); });
  }

  void receive(std::byte* out, std::size_t bytes, Deadline deadline) override {
    step("receive from", deadline, [&] { return start({out, bytes, false}); });
  }

  Microseconds time(std::span<const Transfer> transfers, Deadline deadline) override {
    CudaContext& context = *runtime_->context;
    const CudaEvent began(context);
    const CudaEvent ended(context);
    const auto record = [&](const CudaEvent& event) {
      context.cuda.check(
          context.cuda.record_event(CudaEvent::handle_of(event), stream_, CU_EVENT_RECORD_DEFAULT),
          "record an event");
    };
    const std::string_view doing = transfers.front().is_send ? "send to" : "receive from";
    closing_on_failure([&] {
      record(began);
      for (const Transfer& transfer : transfers) {
        await(context.guarded([&] { return start(transfer); }), doing, deadline, Until::queued);
      }
      record(ended);
      await(ncclSuccess, doing, deadline, Until::done);
    });
    return ended.since(began);
  }

 private:
  enum class Until : std::uint8_t { queued, done };

  ncclResult_t start(const Transfer& transfer) const {
    const auto& [data, bytes, is_send] = transfer;
    return is_send ? runtime_->nccl.send(data, bytes, ncclUint8, 1 - rank_, comm_, stream_)
                   : runtime_->nccl.receive(data, bytes, ncclUint8, 1 - rank_, comm_, stream_);
  }

  template <class Call>
  void step(std::string_view doing, Deadline deadline, const Call& call) {
    closing_on_failure(
        [&] { await(runtime_->context->guarded(call), doing, deadline, Until::done); });
  }

  template <class Work>
  void closing_on_failure(const Work& work) {
    if (stream_ == nullptr) {
      throw CommunicationError("the link to rank {} has already failed.", peer_);
    }
    runtime_->device.main_queue().wait();  // the buffer's own copies
    try {
      work();
    } catch (const Error&) {
      close(false);
      runtime_->throw_if_limit_reached();
      throw;
    }
  }

  void await(ncclResult_t state, std::string_view doing, Deadline deadline, Until until) {
    for (const Backoff backoff;; backoff.pause()) {
      if (!is_failure(state)) state = runtime_->state_of(comm_);
      if (is_failure(state)) {
        throw CommunicationError("NCCL failed to {} rank {}: {}.", doing, peer_,
                                 runtime_->nccl.describe(state));
      }
      // While a call is in progress its kernel may not be on the stream, which then looks done.
      if (state == ncclSuccess && (until == Until::queued || stream_is_idle())) return;
      if (Clock::now() > deadline) {
        throw CommunicationError("NCCL did not {} rank {} in time.", doing, peer_);
      }
    }
  }

  bool stream_is_idle() const {
    const CUresult result = runtime_->context->cuda.query_stream(stream_);
    if (result != CUDA_ERROR_NOT_READY) {
      runtime_->context->cuda.check(result, "run a send or a receive");
    }
    return result == CUDA_SUCCESS;
  }

  void close(bool healthy) noexcept {
    if (stream_ != nullptr) runtime_->close_link(comm_, std::exchange(stream_, nullptr), healthy);
  }

  std::shared_ptr<Runtime> runtime_;
  CUstream stream_;  // null once the link is closed
  ncclComm_t comm_ = nullptr;
  int rank_;
  int peer_;
};

}  // namespace

std::unique_ptr<Link> make_link(std::shared_ptr<Runtime> runtime, const ncclUniqueId& id, int rank,
                                int peer, Deadline deadline) {
  auto link = std::make_unique<NcclLink>(std::move(runtime), rank, peer);
  link->connect(id, deadline);
  return link;
}

}  // namespace collbench::nccl
