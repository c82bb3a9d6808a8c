#pragma once

#include <cstddef>
#include <span>

#include "collectives/core/data_type.hpp"
#include "collectives/devices/queue.hpp"

namespace collbench {

/// The collectives of one group of ranks, on memory of the backend's Device. Ranks and roots
/// count from 0 within the group. Failures throw CommunicationError. Calls run in the order in
/// which they were made, even on different queues.
///
/// A call is in place when `in == out` (all_reduce, reduce, broadcast), when `in` is this rank's
/// block of `out` (all_gather, gather), or when `out` is this rank's block of `in` (reduce_scatter,
/// scatter). A buffer that only the root uses is valid, but may be empty, on the other ranks;
/// reduce alone needs a whole `out` everywhere, as working space.
class Communicator {
 public:
  using In = const std::byte*;
  using Out = std::byte*;
  /// Elements per rank; the blocks lie end to end, and any may be empty.
  using Counts = std::span<const std::size_t>;

  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void all_reduce(Queue& queue, In in, Out out, std::size_t count, DataType type,
                          ReduceOp op) = 0;
  virtual void reduce(Queue& queue, In in, Out out, std::size_t count, DataType type, ReduceOp op,
                      int root) = 0;
  /// Only the root reads `in`. See Capabilities for the root's `out`.
  virtual void broadcast(Queue& queue, In in, Out out, std::size_t count, DataType type,
                         int root) = 0;

  // In these, `count` is the size of one rank's block.
  virtual void reduce_scatter(Queue& queue, In in, Out out, std::size_t count, DataType type,
                              ReduceOp op) = 0;
  virtual void all_gather(Queue& queue, In in, Out out, std::size_t count, DataType type) = 0;
  virtual void gather(Queue& queue, In in, Out out, std::size_t count, DataType type, int root) = 0;
  virtual void scatter(Queue& queue, In in, Out out, std::size_t count, DataType type,
                       int root) = 0;
  virtual void all_to_all(Queue& queue, In in, Out out, std::size_t count, DataType type) = 0;

  virtual void all_gather_varlen(Queue& queue, In in, Out out, Counts counts, DataType type) = 0;
  virtual void all_to_all_varlen(Queue& queue, In in, Counts sent, Out out, Counts received,
                                 DataType type) = 0;
  /// `to` and `from` may be this rank itself.
  virtual void send_recv(Queue& queue, In in, int to, Out out, int from, std::size_t count,
                         DataType type) = 0;

  /// One way, between two different ranks. Messages match in the order of their calls, and a send
  /// may wait for its receive.
  virtual void send(Queue& queue, In in, std::size_t count, DataType type, int to) = 0;
  virtual void receive(Queue& queue, Out out, std::size_t count, DataType type, int from) = 0;

  /// Like the other calls it is queued: the host has passed it after Queue::wait.
  virtual void barrier(Queue& queue) = 0;
};

}  // namespace collbench
