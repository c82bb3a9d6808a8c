#include "collectives/backends/gloo/gloo_communicator.hpp"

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

#include <algorithm>
#include <numeric>
#include <optional>

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/cpu/cpu_communicator.hpp"
#include "collectives/core/worker_thread.hpp"

namespace collbench {
namespace {

/// Gloo wants typed pointers, but uses only the size of the type, and never writes to an input.
template <class Element>
Element* as(Element, const std::byte* data) {
  return reinterpret_cast<Element*>(const_cast<std::byte*>(data));
}

class GlooCommunicator final : public CpuCommunicator {
 public:
  explicit GlooCommunicator(std::shared_ptr<gloo::Context> context)
      : CpuCommunicator(context->rank, context->size), context_(std::move(context)) {}

  void all_reduce(Queue& queue, In in, Out out, std::size_t count, DataType type,
                  ReduceOp op) override {
    run(queue, [=, this] { reduce_everywhere(in, out, count, type, op); });
  }

  void reduce(Queue& queue, In in, Out out, std::size_t count, DataType type, ReduceOp op,
              int root) override {
    run(queue, [=, this] {
      call<gloo::ReduceOptions>(gloo::reduce, type, [&](auto& options, auto element) {
        set_buffers(options, element, in == out ? nullptr : in, count, out, count);
        options.setReduceFunction(combiner(type, op));
        options.setRoot(root);
      });
      if (rank() == root) finish_reduction(out, count, type, op, size());
    });
  }

  void broadcast(Queue& queue, In in, Out out, std::size_t count, DataType type,
                 int root) override {
    run(queue, [=, this] {
      call<gloo::BroadcastOptions>(gloo::broadcast, type, [&](auto& options, auto element) {
        set_buffers(options, element, rank() == root && in != out ? in : nullptr, count, out,
                    count);
        options.setRoot(root);
      });
    });
  }

  void reduce_scatter(Queue& queue, In in, Out out, std::size_t count, DataType type,
                      ReduceOp op) override {
    run(queue, [=, this] {
      const std::size_t bytes = count * size_of(type);
      whole_result_.resize(all(bytes));
      reduce_everywhere(in, whole_result_.data(), all(count), type, op);
      std::copy_n(whole_result_.data() + static_cast<std::size_t>(rank()) * bytes, bytes, out);
    });
  }

  void all_gather(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    if (count == 0) return;  // Gloo would divide by it
    run(queue, [=, this] {
      const bool in_place = is_own_block(in, out, count, type);
      call<gloo::AllgatherOptions>(gloo::allgather, type, [&](auto& options, auto element) {
        set_buffers(options, element, in_place ? nullptr : in, count, out, all(count));
      });
    });
  }

  void gather(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    run(queue, [=, this] {
      call<gloo::GatherOptions>(gloo::gather, type, [&](auto& options, auto element) {
        set_buffers(options, element, in, count, rank() == root ? out : nullptr, all(count));
        options.setRoot(root);
      });
    });
  }

  void scatter(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    run(queue, [=, this] {
      call<gloo::ScatterOptions>(gloo::scatter, type, [&](auto& options, auto element) {
        std::vector<decltype(element)*> blocks(rank() == root ? all(1) : 0);
        for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = as(element, in) + i * count;
        options.setInputs(blocks, count);
        options.setOutput(as(element, out), count);
        options.setRoot(root);
      });
    });
  }

  void all_to_all(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    run(queue, [=, this] {
      call<gloo::AlltoallOptions>(gloo::alltoall, type, [&](auto& options, auto element) {
        set_buffers(options, element, in, all(count), out, all(count));
      });
    });
  }

  void all_gather_varlen(Queue& queue, In in, Out out, Counts counts, DataType type) override {
    run(queue, [=, this, counts = std::vector(counts.begin(), counts.end())] {
      call<gloo::AllgathervOptions>(gloo::allgatherv, type, [&](auto& options, auto element) {
        options.setInput(as(element, in), counts[static_cast<std::size_t>(rank())]);
        options.setOutput(as(element, out), counts);
      });
    });
  }

  void all_to_all_varlen(Queue& queue, In in, Counts sent, Out out, Counts received,
                         DataType type) override {
    using Sizes = std::vector<std::int64_t>;
    run(queue, [=, this, sent = Sizes(sent.begin(), sent.end()),
                received = Sizes(received.begin(), received.end())] {
      call<gloo::AlltoallvOptions>(gloo::alltoallv, type, [&](auto& options, auto element) {
        options.setInput(as(element, in), sent);
        options.setOutput(as(element, out), received);
      });
    });
  }

  void send_recv(Queue& queue, In in, int to, Out out, int from, std::size_t count,
                 DataType type) override {
    run(queue, [=, this] {
      const std::size_t bytes = count * size_of(type);
      if (to == rank()) {
        std::copy_n(in, bytes, out);
        return;
      }
      calling_gloo([&] {
        const auto sent = context_->createUnboundBuffer(const_cast<Out>(in), bytes);
        const auto received = context_->createUnboundBuffer(out, bytes);
        received->recv(from, kExchangeSlot);
        sent->send(to, kExchangeSlot);
        received->waitRecv();
        sent->waitSend();
      });
    });
  }

  void send(Queue& queue, In in, std::size_t count, DataType type, int to) override {
    run(queue, [=, this] {
      calling_gloo([&] {
        const auto buffer =
            context_->createUnboundBuffer(const_cast<Out>(in), count * size_of(type));
        buffer->send(to, kOneWaySlot);
        buffer->waitSend();
      });
    });
  }

  void receive(Queue& queue, Out out, std::size_t count, DataType type, int from) override {
    run(queue, [=, this] {
      calling_gloo([&] {
        const auto buffer = context_->createUnboundBuffer(out, count * size_of(type));
        buffer->recv(from, kOneWaySlot);
        buffer->waitRecv();
      });
    });
  }

  void barrier(Queue& queue) override {
    run(queue,
        [this] { call<gloo::BarrierOptions>(gloo::barrier, DataType::uint8, [](auto&, auto) {}); });
  }

 private:
  // The collectives' own slots have a prefix in the top byte.
  static constexpr std::uint64_t kExchangeSlot = 0;
  static constexpr std::uint64_t kOneWaySlot = 1;

  template <class Calls>
  void run(Queue& queue, const Calls& calls) {
    if (is_blocking(queue)) return calls();
    if (!worker_) worker_.emplace();
    enqueue(queue, [this, calls] {
      return [done = worker_->run(calls).share()] {
        if (done.wait_for(Seconds(0)) != std::future_status::ready) return false;
        done.get();
        return true;
      };
    });
  }

  void reduce_everywhere(In in, Out out, std::size_t count, DataType type, ReduceOp op) {
    call<gloo::AllreduceOptions>(gloo::allreduce, type, [&](auto& options, auto element) {
      set_buffers(options, element, in == out ? nullptr : in, count, out, count);
      options.setReduceFunction(combiner(type, op));
    });
    finish_reduction(out, count, type, op, size());
  }

  std::size_t all(std::size_t block) const { return block * static_cast<std::size_t>(size()); }

  template <class Options, class Element>
  static void set_buffers(Options& options, Element element, In in, std::size_t in_count, Out out,
                          std::size_t out_count) {
    if (in != nullptr) options.setInput(as(element, in), in_count);
    if (out != nullptr) options.setOutput(as(element, out), out_count);
  }

  template <class Options, class Collective, class Configure>
  void call(Collective& collective, DataType type, const Configure& configure) {
    calling_gloo([&] {
      Options options(context_);
      with_unsigned_of(type, [&](auto element) { configure(options, element); });
      collective(options);
    });
  }

  std::shared_ptr<gloo::Context> context_;
  std::vector<std::byte> whole_result_;
  std::optional<WorkerThread> worker_;
};

}  // namespace

std::unique_ptr<Communicator> make_gloo_communicator(std::shared_ptr<gloo::Context> context) {
  return std::make_unique<GlooCommunicator>(std::move(context));
}

}  // namespace collbench
