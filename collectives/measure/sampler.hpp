#pragma once

#include <map>
#include <memory>

#include "collectives/measure/instructions.hpp"
#include "collectives/workloads/operation.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// Executes instructions on one rank. It decides nothing, so the ranks cannot disagree.
class Sampler {
 public:
  /// Throws OutOfMemory.
  Sampler(const OperationContext& context, const Method& method);

  Readings execute(const Instruction& instruction);

 private:
  bool checks() const { return method_.check != CheckMode::off; }
  BufferSet last_lane() const { return checks() ? BufferSet::checked : BufferSet::spare; }

  void first_call();
  void warm_up(std::uint64_t calls);
  void profile();
  void sample(std::uint64_t samples, std::uint64_t calls);
  void sample_back_to_back(std::uint64_t samples, std::uint64_t calls);

  void prepare();
  void inspect();
  void barrier();
  double time_alone(const Device::Work& work, std::uint64_t calls = 1);
  void time_checked(const Device::Work& work);
  /// `calls` calls back to back, the last one in the given set and the rest in the spare.
  Device::Work batch(std::uint64_t calls, BufferSet last);
  /// The same, as a graph if the case asks for one. The calls must have been warmed up.
  const Device::Work& replay(std::uint64_t calls, BufferSet last);

  const OperationContext& context_;
  const Method& method_;
  std::unique_ptr<Operation> operation_;
  std::map<std::pair<std::uint64_t, BufferSet>, Device::Work>
      replays_;  // freed before their buffers
  std::uint64_t next_call_ = 0;
  Readings readings_;
};

}  // namespace collbench
