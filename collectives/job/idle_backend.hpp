#pragma once

#include <stdexcept>

#include "collectives/backends/cpu/cpu_backend.hpp"

namespace collbench {

/// For a rank that the job goes on without. It is in no group and no pair, but stays in the
/// session: it may be rank 0, and a launcher may end the job when one rank exits.
class IdleBackend final : public CpuBackend {
 public:
  using CpuBackend::CpuBackend;

  Support support(const Request&) const override { return {}; }
  Communicator& communicator(const std::vector<int>&, std::uint32_t) override {
    throw std::logic_error("a rank that takes no part was put in a group");
  }
  std::unique_ptr<Link> link(int, std::uint32_t, Deadline) override {
    throw std::logic_error("a rank that takes no part was put in a pair");
  }
  void finish() override {}
};

}  // namespace collbench
