#pragma once

#include <cstddef>
#include <span>

#include "collectives/core/data_type.hpp"
#include "collectives/devices/device.hpp"

namespace collbench {

/// The collectives of one group of ranks, on memory of the back end's Device. Ranks and roots
/// count from 0 within the group. Failures throw CommunicationError.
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

  /// Device memory for this group's calls. It must be freed before the communicator.
  virtual Buffer allocate(std::size_t bytes) = 0;

  virtual void all_reduce(In in, Out out, std::size_t count, DataType type, ReduceOp op) = 0;
  virtual void reduce(In in, Out out, std::size_t count, DataType type, ReduceOp op, int root) = 0;
  /// Only the root reads `in`. See BackendTraits for the root's `out`.
  virtual void broadcast(In in, Out out, std::size_t count, DataType type, int root) = 0;

  // In these, `count` is the size of one rank's block.
  virtual void reduce_scatter(In in, Out out, std::size_t count, DataType type, ReduceOp op) = 0;
  virtual void all_gather(In in, Out out, std::size_t count, DataType type) = 0;
  virtual void gather(In in, Out out, std::size_t count, DataType type, int root) = 0;
  virtual void scatter(In in, Out out, std::size_t count, DataType type, int root) = 0;
  virtual void all_to_all(In in, Out out, std::size_t count, DataType type) = 0;

  virtual void all_gather_varlen(In in, Out out, Counts counts, DataType type) = 0;
  virtual void all_to_all_varlen(In in, Counts sent, Out out, Counts received, DataType type) = 0;
  /// `to` and `from` may be this rank itself.
  virtual void send_recv(In in, int to, Out out, int from, std::size_t count, DataType type) = 0;

  /// Like the other calls it is queued: the host has passed it after Device::wait.
  virtual void barrier() = 0;
};

}  // namespace collbench
