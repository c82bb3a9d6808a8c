#pragma once

#include <string_view>

#include "collectives/core/transport.hpp"

namespace collbench::nccl {

/// What one process's NCCL log has shown so far.
class LogFacts {
 public:
  void read(std::string_view line);
  /// The text of a warning, as ncclGetLastError also gives it.
  void read_warning(std::string_view text);

  const Transport& transport() const { return transport_; }

  /// Throws LimitReached if NCCL has run into one of this host's limits.
  void throw_if_limit_reached() const;

 private:
  void read_network_connection(std::string_view path);

  Transport transport_;
  bool libfabric_uses_tcp_ = false;
  bool shared_memory_is_full_ = false;
  bool could_not_pin_memory_ = false;
};

}  // namespace collbench::nccl
