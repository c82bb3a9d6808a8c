#pragma once

#include <vector>

#include "collectives/devices/device.hpp"

namespace collbench {

/// Ordinary memory, with work done as soon as it is asked for.
class CpuDevice final : public Device {
 public:
  Buffer allocate(std::size_t bytes) override;

  void write(std::byte* target, std::size_t bytes, const Producer& produce) override;
  void read(const std::byte* source, std::size_t bytes, const Consumer& consume) override;
  void upload(std::byte* target, std::span<const std::byte> source) override;
  void download(std::span<std::byte> target, const std::byte* source) override;

  void copy(std::byte* target, const std::byte* source, std::size_t bytes) override;
  void set(std::byte* target, std::byte value, std::size_t bytes) override;
  void wait() override {}

  void reserve_marks(std::size_t count) override;
  void mark(std::size_t slot) override { marks_[slot] = Clock::now(); }
  Microseconds between(std::size_t from, std::size_t to) override {
    return marks_[to] - marks_[from];
  }

  Work capture(const Work& work) override { return work; }

 private:
  std::vector<Clock::time_point> marks_;
};

}  // namespace collbench
