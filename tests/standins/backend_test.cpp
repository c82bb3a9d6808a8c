// The back end's rules of failure, on the stand-ins. Its collectives are tested through the
// program.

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

  std::unique_ptr<Backend> open(int rank) {
    setenv("STANDIN_LOG", (folder / "log").c_str(), 1);
    return open_nccl({.rank = rank, .local_rank = rank}, *this);
  }

  std::string log() const { return read_file(folder / "log", kMiB); }

  const ScratchFolder scratch;
  const fs::path folder = scratch.path();

 private:
  fs::path file_of(const std::string& key) const {
    return folder / std::to_string(std::hash<std::string>()(key));
  }
};

std::byte byte_at(std::size_t offset) { return static_cast<std::byte>(offset % 251); }

void fill(Device& device, std::byte* buffer, std::size_t bytes) {
  device.write(buffer, bytes, [](std::size_t offset, std::span<std::byte> piece) {
    for (std::byte& byte : piece) byte = byte_at(offset++);
  });
}

std::size_t count_filled(Device& device, const std::byte* buffer, std::size_t bytes) {
  std::atomic<std::size_t> right = 0;
  device.read(buffer, bytes, [&](std::size_t offset, std::span<const std::byte> piece) {
    EXPECT_EQ(offset % (64 * kKiB), 0);
    right += static_cast<std::size_t>(
        std::ranges::count_if(piece, [&](std::byte byte) { return byte == byte_at(offset++); }));
  });
  return right;
}

TEST_F(NcclBackend, StagesBuffersOfAnySize) {
  in_processes(1, [&](int rank) {
    const auto backend = open(rank);
    for (const std::size_t bytes : {0UL, 1UL, kMiB, 9 * kMiB + 3}) {
      const Buffer buffer = backend->device().allocate(bytes);
      fill(backend->device(), buffer.get(), bytes);
      EXPECT_EQ(count_filled(backend->device(), buffer.get(), bytes), bytes);
    }
    EXPECT_THROW(backend->device().allocate(2 * kGiB), OutOfMemory);
    backend->finish();
  });
  EXPECT_EQ(log(), "0 context opened\n0 context closed\n");
}

TEST_F(NcclBackend, CapturedWorkRunsOnlyWhenLaunchedAndIsTimed) {
  in_processes(1, [&](int rank) {
    const auto backend = open(rank);
    Device& device = backend->device();
    const Buffer buffer = device.allocate(2);
    fill(device, buffer.get(), 2);
    device.reserve_marks(2);
    const Device::Work work = device.capture([&] {
      device.mark(0);
      device.set(buffer.get(), std::byte{9}, 2);
      device.mark(1);
    });
    EXPECT_EQ(count_filled(device, buffer.get(), 2), 2);
    work();
    EXPECT_GT(device.between(0, 1).count(), 0);
    EXPECT_EQ(count_filled(device, buffer.get(), 2), 0);
  });
}

TEST_F(NcclBackend, AnAsyncErrorEndsTheWaitAndNothingIsFreed) {
  in_processes(1, [&](int rank) {
    setenv("STANDIN_FAULT", "async_error", 1);
    const auto backend = open(rank);
    Communicator& group = backend->communicator({0}, 1);
    Buffer buffer = group.allocate(4);
    group.barrier();
    EXPECT_THAT([&] { backend->device().wait(); },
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
      const auto backend = open(rank);
      Communicator& group = backend->communicator({0}, 1);
      const Device::Work work = backend->device().capture([&] { group.barrier(); });
      work();
      const std::jthread watchdog([&] {
        std::this_thread::sleep_for(30ms);
        backend->abort();
      });
      EXPECT_THROW(backend->device().wait(), CommunicationError);
      EXPECT_THROW(group.barrier(), CommunicationError);
    });
  }
}

TEST_F(NcclBackend, ADeadLinkMissesItsDeadlineAndStallsNothingElse) {
  constexpr std::size_t kBytes = 2 * kMiB;
  in_processes(3, [&](int rank) {
    setenv("STANDIN_FAULT", "hang", 1);
    setenv("STANDIN_FAULT_PEER", "1", 1);
    const auto backend = open(rank);
    Buffer buffer = backend->device().allocate(kBytes);
    if (rank != 2) {
      const auto dead = backend->link(1 - rank, 1, deadline_in(10s));
      EXPECT_THAT([&] { dead->receive(buffer.get(), kBytes, deadline_in(50ms)); },
                  testing::Throws<CommunicationError>());
      EXPECT_THROW(dead->send(buffer.get(), 1, deadline_in(10s)), CommunicationError);
    }
    if (rank == 0) {
      fill(backend->device(), buffer.get(), kBytes);
      backend->link(2, 2, deadline_in(10s))->send(buffer.get(), kBytes, deadline_in(10s));
    } else if (rank == 2) {
      backend->link(0, 2, deadline_in(10s))->receive(buffer.get(), kBytes, deadline_in(10s));
      EXPECT_EQ(count_filled(backend->device(), buffer.get(), kBytes), kBytes);
    }
    buffer.reset();
    backend->finish();
  });
  for (const char* line : {"0 context closed", "1 context closed", "2 context closed"}) {
    EXPECT_THAT(log(), HasSubstr(line));
  }
}

TEST_F(NcclBackend, ALinkToAnAbsentPeerMissesItsDeadline) {
  in_processes(2, [&](int rank) {
    const auto backend = open(rank);
    const auto id = static_cast<std::uint32_t>(rank);  // so that they never meet
    EXPECT_THAT([&] { backend->link(1 - rank, id, deadline_in(50ms)); },
                ThrowsMessage<CommunicationError>(HasSubstr("in time")));
    backend->finish();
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
