#include "collectives/backends/nccl/nccl_communicator.hpp"

namespace collbench::nccl {
namespace {

ncclDataType_t to_nccl(DataType type) {
  switch (type) {
    case DataType::float32:
      return ncclFloat32;
    case DataType::float16:
      return ncclFloat16;
    case DataType::bfloat16:
      return ncclBfloat16;
    case DataType::float64:
      return ncclFloat64;
    case DataType::int8:
      return ncclInt8;
    case DataType::uint8:
      return ncclUint8;
    case DataType::int32:
      return ncclInt32;
    case DataType::uint32:
      return ncclUint32;
    case DataType::int64:
      return ncclInt64;
    case DataType::uint64:
      return ncclUint64;
    // By number, as headers before 2.24 have no names for these.
    case DataType::float8_e4m3:
      return static_cast<ncclDataType_t>(10);
    case DataType::float8_e5m2:
      return static_cast<ncclDataType_t>(11);
  }
  return ncclNumTypes;
}

/// For calls that only move data: as bytes, float8 moves on any GPU and with any NCCL.
ncclDataType_t moved_as(DataType type) { return is_float8(type) ? ncclUint8 : to_nccl(type); }

ncclRedOp_t to_nccl(ReduceOp op) {
  switch (op) {
    case ReduceOp::sum:
      return ncclSum;
    case ReduceOp::mean:
      return ncclAvg;
    case ReduceOp::min:
      return ncclMin;
    case ReduceOp::max:
      return ncclMax;
    case ReduceOp::product:
      return ncclProd;
  }
  return ncclNumOps;
}

class NcclCommunicator : public Communicator {
 public:
  NcclCommunicator(Runtime& runtime, const Membership& membership, std::byte* barrier_byte,
                   Communicator* for_barriers)
      : runtime_(runtime),
        nccl_(runtime.nccl),
        comm_(runtime.join_group(membership.id, membership.size, membership.rank)),
        size_(membership.size),
        rank_(membership.rank),
        barrier_byte_(barrier_byte),
        for_barriers_(for_barriers) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(Queue& queue, In in, Out out, std::size_t count, DataType type,
                  ReduceOp op) override {
    call(queue, "start an all_reduce", nccl_.all_reduce, in, out, count, to_nccl(type),
         to_nccl(op));
  }

  void reduce(Queue& queue, In in, Out out, std::size_t count, DataType type, ReduceOp op,
              int root) override {
    call(queue, "start a reduce", nccl_.reduce, in, out, count, to_nccl(type), to_nccl(op), root);
  }

  void broadcast(Queue& queue, In in, Out out, std::size_t count, DataType type,
                 int root) override {
    call(queue, "start a broadcast", nccl_.broadcast, in, out, count, moved_as(type), root);
  }

  void reduce_scatter(Queue& queue, In in, Out out, std::size_t count, DataType type,
                      ReduceOp op) override {
    call(queue, "start a reduce_scatter", nccl_.reduce_scatter, in, out, count, to_nccl(type),
         to_nccl(op));
  }

  void all_gather(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    call(queue, "start an all_gather", nccl_.all_gather, in, out, count, moved_as(type));
  }

  // NCCL 2.28 has calls of its own for the next three, which queue these same sends and receives.

  void gather(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    grouped(queue, "start a gather", [&] {
      add_send(in, count, type, root);
      if (rank_ != root) return;
      for (int peer = 0; peer < size_; ++peer) {
        add_receive(out + offset_of(peer, count, type), count, type, peer);
      }
    });
  }

  void scatter(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) override {
    grouped(queue, "start a scatter", [&] {
      add_receive(out, count, type, root);
      if (rank_ != root) return;
      for (int peer = 0; peer < size_; ++peer) {
        add_send(in + offset_of(peer, count, type), count, type, peer);
      }
    });
  }

  void all_to_all(Queue& queue, In in, Out out, std::size_t count, DataType type) override {
    grouped(queue, "start an all_to_all", [&] {
      for (int peer = 0; peer < size_; ++peer) {
        add_send(in + offset_of(peer, count, type), count, type, peer);
        add_receive(out + offset_of(peer, count, type), count, type, peer);
      }
    });
  }

  void all_gather_varlen(Queue& queue, In in, Out out, Counts counts, DataType type) override {
    grouped(queue, "start an uneven all_gather", [&] {
      for (int root = 0; const std::size_t count : counts) {
        note(nccl_.broadcast(root == rank_ ? in : out, out, count, moved_as(type), root, comm_,
                             group_stream_));
        out += count * size_of(type);
        ++root;
      }
    });
  }

  void all_to_all_varlen(Queue& queue, In in, Counts sent, Out out, Counts received,
                         DataType type) override {
    grouped(queue, "start an uneven all_to_all", [&] {
      for (std::size_t peer = 0; peer < sent.size(); ++peer) {
        add_send(in, sent[peer], type, static_cast<int>(peer));
        add_receive(out, received[peer], type, static_cast<int>(peer));
        in += sent[peer] * size_of(type);
        out += received[peer] * size_of(type);
      }
    });
  }

  void send_recv(Queue& queue, In in, int to, Out out, int from, std::size_t count,
                 DataType type) override {
    grouped(queue, "start a send and a receive", [&] {
      add_send(in, count, type, to);
      add_receive(out, count, type, from);
    });
  }

  void send(Queue& queue, In in, std::size_t count, DataType type, int to) override {
    grouped(queue, "start a send", [&] { add_send(in, count, type, to); });
  }

  void receive(Queue& queue, Out out, std::size_t count, DataType type, int from) override {
    grouped(queue, "start a receive", [&] { add_receive(out, count, type, from); });
  }

  // NCCL has no barrier, and drops a call of no elements; one element needs every rank.
  void barrier(Queue& queue) override {
    if (for_barriers_ != nullptr) return for_barriers_->barrier(queue);
    call(queue, "start a barrier", nccl_.all_reduce, barrier_byte_, barrier_byte_, std::size_t{1},
         ncclUint8, ncclMax);
  }

 private:
  static std::size_t offset_of(int peer, std::size_t count, DataType type) {
    return static_cast<std::size_t>(peer) * count * size_of(type);
  }

  template <class Function, class... Arguments>
  void call(Queue& queue, std::string_view doing, Function function, Arguments... arguments) {
    runtime_.issue(comm_, doing,
                   [&] { return function(arguments..., comm_, CudaQueue::stream_of(queue)); });
  }

  /// The group is closed even when a call in it fails, or the next call would join it.
  template <class Calls>
  void grouped(Queue& queue, std::string_view doing, const Calls& calls) {
    group_stream_ = CudaQueue::stream_of(queue);
    runtime_.issue(comm_, doing, [&] {
      group_result_ = nccl_.group_start();
      if (is_failure(group_result_)) return group_result_;
      calls();
      const ncclResult_t ended = nccl_.group_end();
      return is_failure(group_result_) ? group_result_ : ended;
    });
  }

  void note(ncclResult_t result) {
    if (!is_failure(group_result_)) group_result_ = result;
  }

  // Both ends leave out an empty message, which would still cost a connection.
  void add_send(In in, std::size_t count, DataType type, int peer) {
    if (count > 0) note(nccl_.send(in, count, moved_as(type), peer, comm_, group_stream_));
  }
  void add_receive(Out out, std::size_t count, DataType type, int peer) {
    if (count > 0) note(nccl_.receive(out, count, moved_as(type), peer, comm_, group_stream_));
  }

  Runtime& runtime_;
  const NcclApi& nccl_;
  ncclComm_t comm_;
  int size_;
  int rank_;
  std::byte* barrier_byte_;
  Communicator* for_barriers_;
  CUstream group_stream_ = nullptr;
  ncclResult_t group_result_ = ncclSuccess;  // the open group's first failure
};

}  // namespace

std::unique_ptr<Communicator> make_communicator(Runtime& runtime, const Membership& membership,
                                                std::byte* barrier_byte,
                                                Communicator* for_barriers) {
  return std::make_unique<NcclCommunicator>(runtime, membership, barrier_byte, for_barriers);
}

}  // namespace collbench::nccl
