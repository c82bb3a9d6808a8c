#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "collectives/devices/queue.hpp"

namespace collbench {

class CpuDevice;

class CpuEvent final : public Event {
 public:
  explicit CpuEvent(CpuDevice& device) : device_(device) {}

  bool is_reached() const override { return times_reached_ == times_recorded_; }
  Microseconds since(const Event& earlier) const override;

 private:
  friend class CpuQueue;

  CpuDevice& device_;
  std::uint64_t times_recorded_ = 0;
  std::uint64_t times_reached_ = 0;
  Clock::time_point reached_at_;
};

/// A blocking queue does its work at once. Any other keeps a list of tasks, which the rank's own
/// thread advances whenever it waits, because MPI takes calls from that thread alone.
class CpuQueue final : public Queue {
 public:
  /// Called again and again until it returns true, which means that it has finished.
  using Task = std::function<bool()>;

  CpuQueue(CpuDevice& device, bool is_blocking);
  CpuQueue(const CpuQueue&) = delete;
  CpuQueue& operator=(const CpuQueue&) = delete;
  ~CpuQueue() override;

  bool is_blocking() const { return is_blocking_; }
  void enqueue(Task task);

  /// Runs tasks until one has not finished.
  void advance();

  void write(std::byte* target, std::size_t bytes, const Producer& produce) override;
  void read(const std::byte* source, std::size_t bytes, const Consumer& consume) override;
  void upload(std::byte* target, std::span<const std::byte> source) override;
  void download(std::span<std::byte> target, const std::byte* source) override;
  void copy(std::byte* target, const std::byte* source, std::size_t bytes) override;
  void set(std::byte* target, std::byte value, std::size_t bytes) override;
  void delay(Microseconds duration) override;
  void compute(Microseconds duration) override;
  void record(Event& event) override;
  void wait_for(const Event& event) override;
  void wait() override;
  Work capture(const Work& work) override { return work; }

 private:
  template <class Action>
  void run_in_order(const Action& action);

  CpuDevice& device_;
  bool is_blocking_;
  std::deque<Task> tasks_;
};

}  // namespace collbench
