#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench {

/// Hands values from one thread to another, in order.
template <class Value>
class Mailbox {
 public:
  void put(Value value) {
    {
      const std::lock_guard lock(mutex_);
      values_.push_back(std::move(value));
    }
    filled_.notify_one();
  }

  /// From then on, taking from an empty mailbox throws CommunicationError.
  void close() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    filled_.notify_all();
  }

  Value take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [&] { return !values_.empty() || is_closed_; });
    return pop();
  }

  std::optional<Value> take_until(Deadline deadline) {
    if (deadline == Deadline::max()) return take();
    std::unique_lock lock(mutex_);
    if (!filled_.wait_until(lock, deadline, [&] { return !values_.empty() || is_closed_; })) {
      return std::nullopt;
    }
    return pop();
  }

 private:
  Value pop() {
    if (values_.empty()) throw CommunicationError("the job has ended.");
    Value value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Value> values_;
  bool is_closed_ = false;
};

}  // namespace collbench
