#pragma once

#include <map>

#include "collectives/backends/tuner.hpp"

namespace collbench::nccl {

/// Sets NCCL_ALGO and NCCL_PROTO, which NCCL reads whenever it makes a communicator.
class NcclTuner final : public Tuner {
 public:
  explicit NcclTuner(int nccl_version);

  std::vector<Algorithm> algorithms(Primitive primitive) override;
  std::string force(Primitive primitive, const Algorithm& algorithm) override;
  void restore() override;

  bool is_forcing() const { return !originals_.empty(); }

 private:
  void set(const std::string& variable, const std::string& value);

  bool refuses_what_it_lacks_;  // older releases fall back to the ring, and do not say so
  std::map<std::string, std::optional<std::string>> originals_;
};

}  // namespace collbench::nccl
