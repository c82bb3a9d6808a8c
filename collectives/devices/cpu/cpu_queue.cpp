#include "collectives/devices/cpu/cpu_queue.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "collectives/devices/cpu/cpu_device.hpp"

namespace collbench {

namespace {

/// Callers show progress between pieces.
constexpr std::size_t kPieceBytes = 4 * kMiB;

template <class Byte, class Handler>
void in_pieces(Byte* start, std::size_t bytes, const Handler& handle) {
  for (std::size_t offset = 0; offset < bytes; offset += kPieceBytes) {
    handle(offset, {start + offset, std::min(kPieceBytes, bytes - offset)});
  }
}

}  // namespace

Microseconds CpuEvent::since(const Event& earlier) const {
  while (!is_reached()) device_.poll();
  return reached_at_ - static_cast<const CpuEvent&>(earlier).reached_at_;
}

CpuQueue::CpuQueue(CpuDevice& device, bool is_blocking)
    : device_(device), is_blocking_(is_blocking) {
  device_.queues_.push_back(this);
}

CpuQueue::~CpuQueue() { std::erase(device_.queues_, this); }

void CpuQueue::enqueue(Task task) {
  tasks_.push_back(std::move(task));
  if (is_blocking_) wait();
}

void CpuQueue::advance() {
  while (!tasks_.empty() && tasks_.front()()) tasks_.pop_front();
}

void CpuQueue::wait() {
  while (!tasks_.empty()) device_.poll();
}

template <class Action>
void CpuQueue::run_in_order(const Action& action) {
  if (is_blocking_) return action();
  enqueue([action] {
    action();
    return true;
  });
}

void CpuQueue::write(std::byte* target, std::size_t bytes, const Producer& produce) {
  wait();
  in_pieces(target, bytes, produce);
}

void CpuQueue::read(const std::byte* source, std::size_t bytes, const Consumer& consume) {
  wait();
  in_pieces(source, bytes, consume);
}

void CpuQueue::upload(std::byte* target, std::span<const std::byte> source) {
  wait();
  std::ranges::copy(source, target);
}

void CpuQueue::download(std::span<std::byte> target, const std::byte* source) {
  wait();
  std::copy_n(source, target.size(), target.data());
}

void CpuQueue::copy(std::byte* target, const std::byte* source, std::size_t bytes) {
  run_in_order([=] { std::copy_n(source, bytes, target); });
}

void CpuQueue::set(std::byte* target, std::byte value, std::size_t bytes) {
  run_in_order([=] { std::memset(target, static_cast<int>(value), bytes); });
}

void CpuQueue::delay(Microseconds duration) {
  enqueue([duration, end = std::optional<Deadline>()]() mutable {
    if (!end) end = deadline_in(duration);
    return Clock::now() >= *end;
  });
}

void CpuQueue::compute(Microseconds duration) {
  run_in_order([duration] {
    for (const Deadline end = deadline_in(duration); Clock::now() < end;) continue;
  });
}

void CpuQueue::record(Event& event) {
  auto& own = static_cast<CpuEvent&>(event);
  ++own.times_recorded_;
  run_in_order([&own] {
    own.reached_at_ = Clock::now();
    ++own.times_reached_;
  });
}

void CpuQueue::wait_for(const Event& event) {
  const auto& own = static_cast<const CpuEvent&>(event);
  enqueue([&own, times = own.times_recorded_] { return own.times_reached_ >= times; });
}

}  // namespace collbench
