// The NCCL backend's queues and its handling of failures, on the stand-ins. Its collectives are
// tested through the program.

#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "child.hpp"
#include "collectives/backends/nccl/nccl_backend.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/devices/cuda/gpu_presence.hpp"
#include "collectives/devices/stopwatch.hpp"
#include "support/scratch_folder.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using standin::in_processes;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A folder for the test, which is also the ranks' store.
class NcclBackend : public testing::Test, public Store {
 protected:
  void set(const std::string& key, const std::string& value) override {
    replace_file(file_of(key), value);
  }

  std::optional<std::string> get(const std::string& key, Deadline deadline) override {
    for (; !fs::exists(file_of(key)); std::this_thread::sleep_for(1ms)) {
      if (Clock::now() > deadline) return std::nullopt;
    }
    return read_file(file_of(key), kKiB);
  }

  Backend* open(int rank) {
    setenv("STANDIN_LOG", (folder / "log").c_str(), 1);
    const BackendOptions options{.rank = rank, .local_rank = rank};
    device = open_cuda_device(options);
    backend_ = open_nccl(*device, options, *this);
    return backend_.get();
  }

  Queue& queue() const { return device->main_queue(); }

  void finish() const {
    backend_->finish();
    device->close();
  }

  std::string log() const { return read_file(folder / "log", kMiB); }

  const ScratchFolder scratch;
  const fs::path folder = scratch.path();
  std::unique_ptr<Device> device;

 private:
  fs::path file_of(const std::string& key) const {
    return folder / std::to_string(std::hash<std::string>()(key));
  }

  std::unique_ptr<Backend> backend_;
};

std::byte byte_at(std::size_t offset) { return static_cast<std::byte>(offset % 251); }

void fill(Queue& queue, std::byte* buffer, std::size_t bytes) {
  queue.write(buffer, bytes, [](std::size_t offset, std::span<std::byte> piece) {
    for (std::byte& byte : piece) byte = byte_at(offset++);
  });
}

std::size_t count_filled(Queue& queue, const std::byte* buffer, std::size_t bytes) {
  std::atomic<std::size_t> right = 0;
  queue.read(buffer, bytes, [&](std::size_t offset, std::span<const std::byte> piece) {
    EXPECT_EQ(offset % (64 * kKiB), 0);
    right += static_cast<std::size_t>(
        std::ranges::count_if(piece, [&](std::byte byte) { return byte == byte_at(offset++); }));
  });
  return right;
}

TEST_F(NcclBackend, StagesBuffersOfAnySize) {
  in_processes(1, [&](int rank) {
    open(rank);
    for (const std::size_t bytes : {0UL, 1UL, kMiB, 9 * kMiB + 3}) {
      const Buffer buffer = device->allocate(bytes);
      fill(queue(), buffer.get(), bytes);
      EXPECT_EQ(count_filled(queue(), buffer.get(), bytes), bytes);
    }
    EXPECT_THROW(device->allocate(2 * kGiB), OutOfMemory);
    finish();
  });
  EXPECT_EQ(log(), "0 context opened\n0 context closed\n");
}

TEST_F(NcclBackend, CapturedWorkRunsOnlyWhenLaunchedAndIsTimed) {
  in_processes(1, [&](int rank) {
    open(rank);
    Stopwatch stopwatch(*device, queue());
    const Buffer buffer = device->allocate(2);
    fill(queue(), buffer.get(), 2);
    stopwatch.reserve(2);
    const Queue::Work work = queue().capture([&] {
      stopwatch.mark(0);
      queue().set(buffer.get(), std::byte{9}, 2);
      stopwatch.mark(1);
    });
    EXPECT_EQ(count_filled(queue(), buffer.get(), 2), 2);
    work();
    EXPECT_GT(stopwatch.between(0, 1).count(), 0);
    EXPECT_EQ(count_filled(queue(), buffer.get(), 2), 0);
  });
}

TEST_F(NcclBackend, AnEventOrdersTwoQueues) {
  in_processes(1, [&](int rank) {
    open(rank);
    const Buffer buffer = device->allocate(2);
    const auto other = device->make_queue();
    const auto written = device->make_event();
    other->delay(10ms);
    other->set(buffer.get(), std::byte{9}, 1);
    other->record(*written);
    queue().wait_for(*written);
    queue().copy(buffer.get() + 1, buffer.get(), 1);
    std::byte copied{};
    queue().download({&copied, 1}, buffer.get() + 1);
    EXPECT_EQ(copied, std::byte{9});
  });
}

TEST_F(NcclBackend, AnAsyncErrorEndsTheWaitAndNothingIsFreed) {
  in_processes(1, [&](int rank) {
    setenv("STANDIN_FAULT", "async_error", 1);
    Backend* const backend = open(rank);
    Communicator& group = backend->communicator({0}, 1);
    Buffer buffer = device->allocate(4);
    group.barrier(queue());
    EXPECT_THAT([&] { queue().wait(); },
                ThrowsMessage<CommunicationError>(HasSubstr("an injected network error")));
    buffer.reset();  // the stand-in would end the process for a free
    backend->abort();
  });
  EXPECT_THAT(log(), HasSubstr("0 abort"));
}

TEST_F(NcclBackend, AbortFromAnotherThreadEndsAHungGraph) {
  for (const char* version : {"21805", "22809"}) {
    in_processes(1, [&](int rank) {
      setenv("STANDIN_FAULT", "hang", 1);
      setenv("STANDIN_NCCL_VERSION", version, 1);
      Backend* const backend = open(rank);
      Communicator& group = backend->communicator({0}, 1);
      const Queue::Work work = queue().capture([&] { group.barrier(queue()); });
      work();
      const std::jthread watchdog([&] {
        std::this_thread::sleep_for(30ms);
        backend->abort();
      });
      EXPECT_THROW(queue().wait(), CommunicationError);
      EXPECT_THROW(group.barrier(queue()), CommunicationError);
    });
  }
}

TEST_F(NcclBackend, ADeadLinkMissesItsDeadlineAndStallsNothingElse) {
  constexpr std::size_t kBytes = 2 * kMiB;
  in_processes(3, [&](int rank) {
    setenv("STANDIN_FAULT", "hang", 1);
    setenv("STANDIN_FAULT_PEER", "1", 1);
    Backend* const backend = open(rank);
    Buffer buffer = device->allocate(kBytes);
    if (rank != 2) {
      const auto dead = backend->link(1 - rank, 1, deadline_in(10s));
      EXPECT_THAT([&] { dead->receive(buffer.get(), kBytes, deadline_in(50ms)); },
                  testing::Throws<CommunicationError>());
      EXPECT_THROW(dead->send(buffer.get(), 1, deadline_in(10s)), CommunicationError);
    }
    if (rank == 0) {
      fill(queue(), buffer.get(), kBytes);
      backend->link(2, 2, deadline_in(10s))->send(buffer.get(), kBytes, deadline_in(10s));
    } else if (rank == 2) {
      backend->link(0, 2, deadline_in(10s))->receive(buffer.get(), kBytes, deadline_in(10s));
      EXPECT_EQ(count_filled(queue(), buffer.get(), kBytes), kBytes);
    }
    buffer.reset();
    finish();
  });
  for (const char* line : {"0 context closed", "1 context closed", "2 context closed"}) {
    EXPECT_THAT(log(), HasSubstr(line));
  }
}

TEST_F(NcclBackend, ALinkToAnAbsentPeerMissesItsDeadline) {
  in_processes(2, [&](int rank) {
    Backend* const backend = open(rank);
    const auto id = static_cast<std::uint32_t>(rank);  // so that they never meet
    EXPECT_THAT([&] { backend->link(1 - rank, id, deadline_in(50ms)); },
                ThrowsMessage<CommunicationError>(HasSubstr("in time")));
    finish();
  });
}

TEST_F(NcclBackend, ProbingMakesNoContext) {
  in_processes(1, [&](int) {
    setenv("STANDIN_LOG", (folder / "log").c_str(), 1);
    setenv("CUDA_VISIBLE_DEVICES", "5,2", 1);
    const Availability found = probe_nccl({});
    EXPECT_EQ(found.problem, std::nullopt);
    EXPECT_TRUE(found.host_has_gpu);
    ASSERT_EQ(found.gpus.size(), 2);
    EXPECT_EQ(found.gpus[0].uuid, "GPU-00000000-0000-0000-0000-000000000005");
    EXPECT_EQ(found.gpus[1].pci_address, "0000:a2:00.0");
  });
  EXPECT_FALSE(fs::exists(folder / "log"));
}

TEST_F(NcclBackend, AGpuIsSeenWithoutItsDriverUnlessNoneWasGiven) {
  in_processes(1, [&](int) {
    clearenv();
    const auto has_gpu = [&] { return was_given_a_gpu(folder); };
    scratch.write("dev/nvidiactl", "");
    scratch.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
    scratch.write("sys/bus/pci/devices/0000:01:00.0/class", "0x068000\n");  // a bridge
    EXPECT_FALSE(has_gpu());
    scratch.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n");
    EXPECT_TRUE(has_gpu());
    scratch.write(".dockerenv", "");
    EXPECT_FALSE(has_gpu());
    scratch.write("dev/nvidia3", "");
    EXPECT_TRUE(has_gpu());
    for (const char* hidden : {"", "-1", "NoDevFiles"}) {
      setenv("CUDA_VISIBLE_DEVICES", hidden, 1);
      EXPECT_FALSE(has_gpu()) << hidden;
    }
    setenv("CUDA_VISIBLE_DEVICES", "9", 1);  // a mistake, not a choice
    EXPECT_TRUE(has_gpu());
  });
}

}  // namespace
}  // namespace collbench
