#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/backends/capabilities.hpp"
#include "collectives/backends/communicator.hpp"
#include "collectives/core/store.hpp"
#include "collectives/core/transport.hpp"
#include "collectives/devices/device.hpp"

namespace collbench {

/// The methods of Communicator, and `local` for a step that calls none.
enum class Primitive : std::uint8_t {
  all_reduce,
  reduce,
  broadcast,
  reduce_scatter,
  all_gather,
  gather,
  scatter,
  all_to_all,
  all_gather_varlen,
  all_to_all_varlen,
  send_recv,
  send,
  receive,
  barrier,
  local,
};

/// A call that a case is going to make.
struct Request {
  Primitive primitive;
  DataType type = DataType::uint8;
  std::optional<ReduceOp> op;
  std::size_t count = 0;  // as passed to the call; for uneven calls, the largest sum of counts
  bool in_place = false;
  int group_size = 1;
};

struct Support {
  enum class Level : std::uint8_t { native, emulated, unsupported };
  Level level = Level::native;
  std::string reason;  // how it is emulated, or why it cannot run
};

/// A two-rank path whose every step has a deadline, so that a dead link stalls nothing else.
/// All calls are complete when they return. After a CommunicationError the link cannot be used
/// again, and the library may still touch the buffer, so keep that alive and do not reuse it.
class Link {
 public:
  virtual ~Link() = default;
  virtual void send(const std::byte* in, std::size_t bytes, Deadline deadline) = 0;
  virtual void receive(std::byte* out, std::size_t bytes, Deadline deadline) = 0;

  struct Transfer {
    std::byte* data;
    std::size_t bytes;
    bool is_send;
  };

  /// Runs the transfers in order, and returns how long they took. A GPU queues them all at once,
  /// and times them with events.
  virtual Microseconds time(std::span<const Transfer> transfers, Deadline deadline) {
    const auto start = Clock::now();
    for (const auto& [data, bytes, is_send] : transfers) {
      is_send ? send(data, bytes, deadline) : receive(data, bytes, deadline);
    }
    return Clock::now() - start;
  }
};

class Tuner;

/// One rank's use of a communication library, on the Device that it was opened with. No destructor
/// here waits for a peer.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The memory of the run's Arena, registered with every communicator if that was asked for. It is
  /// allocated once, and lives until `finish`. Throws OutOfMemory, after which less can be tried.
  /// For a symmetric window, all ranks call this together and with one size.
  virtual std::byte* allocate_arena(std::size_t bytes) = 0;

  /// Ranks may share a GPU only when this differs between them.
  virtual std::string gpu_alias() const { return {}; }

  /// What this rank has connected so far. Empty for a library that does not say.
  virtual std::optional<Transport> transport() { return std::nullopt; }

  /// Null unless the backend has algorithms to choose from and was opened with `tunes`.
  virtual Tuner* tuner() { return nullptr; }

  /// Decided without calling the library. Ranks may differ; the least support counts for all.
  virtual Support support(const Request& request) const = 0;

  /// Called by the listed world ranks alone, in the order of their ranks in the group. `id` is the
  /// same on all of them and is used once in a job. The backend owns the result.
  virtual Communicator& communicator(const std::vector<int>& ranks, std::uint32_t id) = 0;
  /// Called by this rank and the world rank `peer`, with an `id` as above.
  virtual std::unique_ptr<Link> link(int peer, std::uint32_t id, Deadline deadline) = 0;

  /// The orderly end, on all ranks together, once every Buffer and Link is gone.
  virtual void finish() = 0;
  /// Stops pending work after a failure, just before the process exits. It is called from another
  /// thread, perhaps while this rank is stuck in a call, and is given a deadline.
  virtual void abort() noexcept {}
};

/// What a backend finds on this host without starting.
struct Availability {
  std::optional<std::string> problem;  // why it cannot run here, and what to do
  bool host_has_gpu = false;           // even when its driver or library is broken
  std::map<std::string, std::string> versions;
  std::optional<std::string> library;  // its path, where one is chosen at run time
  std::vector<Gpu> gpus;               // the visible ones
  GpuAllocation allocation;
};

struct BackendOptions {
  std::string nccl_library;  // empty: the loader's choice
  std::string interface;     // empty: the one that holds `address`
  Registration registration = Registration::none;
  std::optional<int> gpu;  // among the visible ones; empty: by the local rank
  bool makes_links = false;
  bool tunes = false;
  bool avoids_nvlink_between_hosts = false;      // so that links go through the adapters
  std::map<std::string, std::string> variables;  // the user's, also those in the library's files

  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
  int local_size = 1;
  std::string address;  // this rank's IP address, as its peers reach it
};

}  // namespace collbench
