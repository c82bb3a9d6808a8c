#include "collectives/backends/nccl/nccl_link.hpp"

#include <utility>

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
    step("send to", deadline,
         [&] { return runtime_->nccl.send(in, bytes, ncclUint8, 1 - rank_, comm_, stream_); });
  }

  void receive(std::byte* out, std::size_t bytes, Deadline deadline) override {
    step("receive from", deadline,
         [&] { return runtime_->nccl.receive(out, bytes, ncclUint8, 1 - rank_, comm_, stream_); });
  }

 private:
  template <class Call>
  void step(std::string_view doing, Deadline deadline, const Call& call) {
    if (stream_ == nullptr) {
      throw CommunicationError("the link to rank {} has already failed.", peer_);
    }
    runtime_->device.main_queue().wait();  // the buffer's own copies
    try {
      await(runtime_->context->guarded(call), doing, deadline);
    } catch (const Error&) {
      close(false);
      runtime_->throw_if_limit_reached();
      throw;
    }
  }

  void await(ncclResult_t state, std::string_view doing, Deadline deadline) {
    for (const Backoff backoff;; backoff.pause()) {
      if (!is_failure(state)) state = runtime_->state_of(comm_);
      if (is_failure(state)) {
        throw CommunicationError("NCCL failed to {} rank {}: {}.", doing, peer_,
                                 runtime_->nccl.describe(state));
      }
      // While a call is in progress its kernel may not be on the stream, which then looks done.
      if (state == ncclSuccess && stream_is_idle()) return;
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
