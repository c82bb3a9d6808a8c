#pragma once

#include <gloo/context.h>
#include <gloo/transport/device.h>

#include <chrono>
#include <memory>

#include "collectives/core/errors.hpp"
#include "collectives/core/store.hpp"

namespace collbench {

/// Connects every pair of a group. Gloo's own time-out is the time left until the deadline.
std::shared_ptr<gloo::Context> connect_gloo(std::shared_ptr<gloo::transport::Device> network,
                                            Store& store, std::uint32_t id, int rank, int size,
                                            Deadline deadline);

/// At least a millisecond, because Gloo takes zero to mean no limit.
std::chrono::milliseconds time_until(Deadline deadline);

/// Gloo's exceptions share no base of their own.
template <class Call>
auto calling_gloo(const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw CommunicationError("Gloo failed: {}", error.what());
  }
}

}  // namespace collbench
