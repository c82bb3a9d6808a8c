#pragma once

#include <future>
#include <thread>

#include "collectives/core/mailbox.hpp"

namespace collbench {

/// Runs tasks one after the other on a thread of its own. The destructor waits for them.
class WorkerThread {
 public:
  WorkerThread() = default;
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;
  ~WorkerThread() {
    tasks_.put({});
    thread_.join();
  }

  template <class Task>
  std::future<void> run(Task task) {
    std::packaged_task<void()> packaged(std::move(task));
    std::future<void> done = packaged.get_future();
    tasks_.put(std::move(packaged));
    return done;
  }

 private:
  Mailbox<std::packaged_task<void()>> tasks_;
  std::thread thread_{[this] {
    for (auto task = tasks_.take(); task.valid(); task = tasks_.take()) task();
  }};
};

}  // namespace collbench
