// For LD_PRELOAD: Gloo's collectives. Each is a friend of its options, and so can see the buffers.

#include <dlfcn.h>
#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/alltoallv.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/reduce.h>
#include <gloo/scatter.h>
#include <gloo/transport/unbound_buffer.h>

#include <optional>
#include <utility>

#include "engine.hpp"

namespace {

using faults::Block;
using faults::Call;
using Buffer = std::unique_ptr<gloo::transport::UnboundBuffer>;
using Context = std::shared_ptr<gloo::Context>;

/// A collective's own sends and receives are left alone.
bool& in_collective() {
  thread_local bool inside = false;
  return inside;
}

/// Gloo's own definition of a function that is defined here too.
template <class Function>
Function* real(Function* ours) {
  Dl_info symbol{};
  dladdr(reinterpret_cast<void*>(ours), &symbol);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

struct GlooCall : Call {
  GlooCall(Kind call_kind, const Context& context, std::size_t bytes_per_element)
      : Call{call_kind, context->rank, context->size, bytes_per_element} {
    broadcast = [context](const Block& block, int root) {
      gloo::BroadcastOptions options(context);
      options.setOutput(block.start, block.bytes);
      options.setRoot(root);
      real(gloo::broadcast)(options);
    };
  }

  void takes(const Buffer& buffer) {
    if (buffer) inputs.emplace_back(buffer->ptr, buffer->size);
  }

  void gives(const Buffer& buffer, int source = faults::kReduced) {
    outputs.emplace_back(buffer->ptr, buffer->size, source);
  }

  void gives_blocks(const Buffer& buffer) {
    outputs = faults::blocks_by_rank(buffer->ptr, buffer->size / std::size_t(size), size);
  }

  void gives_blocks(const Buffer& buffer, const std::vector<std::size_t>& counts,
                    std::size_t unit) {
    const auto* next = static_cast<const std::byte*>(buffer->ptr);
    for (int source = 0; const std::size_t count : counts) {
      next += outputs.emplace_back(next, count * unit, source++).bytes;
    }
  }

  template <class Options>
  void make(void (*collective)(Options&), Options& options) const {
    in_collective() = true;
    faults::intercept(*this, [&] { return real(collective)(options), 0; });
    in_collective() = false;
  }
};

/// A send or a receive is a call of its own, from its posting to its wait. It has no type, and is
/// taken for float32.
class FaultyBuffer : public gloo::transport::UnboundBuffer {
 public:
  FaultyBuffer(Buffer buffer, const gloo::Context& context)
      : UnboundBuffer(buffer->ptr, buffer->size),
        buffer_(std::move(buffer)),
        call_{Call::Kind::copy, context.rank, context.size, sizeof(float)} {}

  void send(int to, uint64_t slot, size_t offset, size_t bytes) override {
    begin({{ptr, size}}, {});
    buffer_->send(to, slot, offset, bytes);
  }

  void recv(int from, uint64_t slot, size_t offset, size_t bytes) override {
    begin({}, {{ptr, size, from}});
    buffer_->recv(from, slot, offset, bytes);
  }

  void recv(std::vector<int> from, uint64_t slot, size_t offset, size_t bytes) override {
    buffer_->recv(std::move(from), slot, offset, bytes);
  }

  bool waitSend(int* rank, std::chrono::milliseconds timeout) override {
    return finish(buffer_->waitSend(rank, timeout));
  }

  bool waitRecv(int* rank, std::chrono::milliseconds timeout) override {
    return finish(buffer_->waitRecv(rank, timeout));
  }

  void abortWaitSend() override { buffer_->abortWaitSend(); }
  void abortWaitRecv() override { buffer_->abortWaitRecv(); }

 private:
  void begin(std::vector<Block> inputs, std::vector<Block> outputs) {
    if (in_collective()) return;
    call_.inputs = std::move(inputs);
    call_.outputs = std::move(outputs);
    injection_.emplace(call_);
  }

  bool finish(bool done) {
    if (auto injection = std::exchange(injection_, std::nullopt)) injection->finish();
    return done;
  }

  Buffer buffer_;
  Call call_;
  std::optional<faults::Injection> injection_;
};

}  // namespace

namespace gloo {

void allreduce(const AllreduceOptions& opts) {
  const auto& impl = opts.impl_;
  GlooCall call(Call::Kind::reduction, impl.context, impl.elementSize);
  call.takes(impl.in.empty() ? impl.out[0] : impl.in[0]);
  call.gives(impl.out[0]);
  call.make(allreduce, opts);
}

void reduce(ReduceOptions& opts) {
  GlooCall call(Call::Kind::reduction, opts.context, opts.elementSize);
  call.takes(opts.in ? opts.in : opts.out);
  if (call.rank == opts.root) call.gives(opts.out);
  call.make(reduce, opts);
}

void broadcast(BroadcastOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  if (call.rank == opts.root) call.takes(opts.in ? opts.in : opts.out);
  if (call.rank != opts.root || opts.in) call.gives(opts.out, opts.root);
  call.make(broadcast, opts);
}

void allgather(AllgatherOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  call.takes(opts.in);
  call.gives_blocks(opts.out);
  call.make(allgather, opts);
}

void allgatherv(AllgathervOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  call.takes(opts.in);
  call.gives_blocks(opts.out, opts.elements, opts.elementSize);
  call.make(allgatherv, opts);
}

void gather(GatherOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  call.takes(opts.in);
  if (call.rank == opts.root) call.gives_blocks(opts.out);
  call.make(gather, opts);
}

void scatter(ScatterOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  for (const Buffer& block : opts.in) call.takes(block);
  call.gives(opts.out, opts.root);
  call.make(scatter, opts);
}

void alltoall(AlltoallOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  call.takes(opts.in);
  call.gives_blocks(opts.out);
  call.make(alltoall, opts);
}

void alltoallv(AlltoallvOptions& opts) {
  GlooCall call(Call::Kind::copy, opts.context, opts.elementSize);
  call.takes(opts.in);
  call.gives_blocks(opts.out, opts.outLengthPerRank, 1);  // these lengths are in bytes
  call.make(alltoallv, opts);
}

void barrier(BarrierOptions& opts) {
  GlooCall(Call::Kind::barrier, opts.context, 1).make(barrier, opts);
}

Buffer Context::createUnboundBuffer(void* ptr, size_t size) {
  using Create = Buffer(Context*, void*, size_t);
  auto* create =
      reinterpret_cast<Create*>(dlsym(RTLD_NEXT, "_ZN4gloo7Context19createUnboundBufferEPvm"));
  return std::make_unique<FaultyBuffer>(create(this, ptr, size), *this);
}

}  // namespace gloo
