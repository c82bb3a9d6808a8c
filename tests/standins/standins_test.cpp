// Checks that the stand-ins detect the misuses that would fail or hang on a real GPU.

#include <gmock/gmock.h>
#include <nccl.h>
#include <sys/prctl.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <future>

#include "child.hpp"
#include "standin.hpp"

namespace standin {
namespace {

ncclUniqueId new_id() {
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  return id;
}

/// A rank with a device, a stream, a communicator and a buffer of 4 KiB.
struct Rank {
  explicit Rank(const ncclUniqueId& id = new_id(), int size = 1, int rank = 0) : device(rank) {
    CUcontext context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, 0);
    cuMemAlloc(&address, 4096);
    buffer = std::bit_cast<float*>(address);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclCommInitRankConfig(&comm, size, id, rank, &config);
  }

  ncclResult_t all_reduce(std::size_t count = 4, ncclDataType_t type = ncclFloat,
                          ncclRedOp_t op = ncclSum) const {
    return ncclAllReduce(buffer, buffer, count, type, op, comm, stream);
  }

  template <class T>
  T reduced(T value, ncclDataType_t type, ncclRedOp_t op) const {
    cuMemcpyHtoDAsync(address, &value, sizeof value, stream);
    all_reduce(1, type, op);
    cuMemcpyDtoHAsync(&value, address, sizeof value, stream);
    return value;
  }

  CUgraph capture() const {
    CUgraph graph = nullptr;
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    all_reduce();
    cuStreamEndCapture(stream, &graph);
    return graph;
  }

  void register_buffer() const {
    void* handle = nullptr;
    ncclCommRegister(comm, buffer, 4096, &handle);
  }

  void register_window(std::size_t bytes = 4096) const {
    ncclWindow_t window = nullptr;
    ncclCommWindowRegister(comm, buffer, bytes, &window, NCCL_WIN_COLL_SYMMETRIC);
  }

  void close() const {
    ncclCommFinalize(comm);
    ncclCommDestroy(comm);
    cuMemFree(address);
    cuStreamDestroy(stream);
    cuDevicePrimaryCtxRelease(device);
  }

  CUdevice device;
  CUstream stream = nullptr;
  ncclComm_t comm = nullptr;
  CUdeviceptr address = 0;
  float* buffer = nullptr;
};

struct Misuse {
  const char* message;
  void (*run)(const Rank&);
};

// clang-format off
constexpr std::array kMisuses{
    Misuse{"not within an allocation", [](const Rank& r) { r.all_reduce(1025); }},
    Misuse{"not within an allocation", [](const Rank& r) {
      float on_host = 0;
      ncclAllReduce(&on_host, r.buffer, 1, ncclFloat, ncclSum, r.comm, r.stream); }},
    Misuse{"not as an in-place call", [](const Rank& r) {
      ncclAllReduce(r.buffer, r.buffer + 1, 4, ncclFloat, ncclSum, r.comm, r.stream); }},
    Misuse{"buffers of one group overlap", [](const Rank& r) {
      ncclGroupStart();
      ncclSend(r.buffer, 4, ncclFloat, 0, r.comm, r.stream);
      ncclRecv(r.buffer + 2, 4, ncclFloat, 0, r.comm, r.stream);
      ncclGroupEnd(); }},
    Misuse{"message to self", [](const Rank& r) {
      ncclSend(r.buffer, 4, ncclFloat, 0, r.comm, r.stream); }},
    Misuse{"outside the communicator", [](const Rank& r) {
      ncclBroadcast(r.buffer, r.buffer, 4, ncclFloat, 1, r.comm, r.stream); }},
    Misuse{"copy overlap", [](const Rank& r) {
      cuMemcpyDtoDAsync(r.address, r.address + 1, 4, r.stream); }},
    Misuse{"was not started", [](const Rank&) { ncclGroupEnd(); }},
    Misuse{"inside an open group", [](const Rank& r) { ncclGroupStart(); r.close(); }},
    Misuse{"after its abort", [](const Rank& r) { ncclCommAbort(r.comm); r.all_reduce(); }},
    Misuse{"after its abort", [](const Rank& r) { ncclCommAbort(r.comm); r.close(); }},
    Misuse{"after its destroy", [](const Rank& r) { ncclCommDestroy(r.comm); r.all_reduce(); }},
    Misuse{"after its finalize", [](const Rank& r) { ncclCommFinalize(r.comm); r.close(); }},
    Misuse{"ended with work pending", [](const Rank& r) { r.all_reduce(); r.close(); }},
    Misuse{"before a graph", [](const Rank& r) { r.capture(); r.close(); }},
    Misuse{"before a graph", [](const Rank& r) { r.capture(); ncclCommAbort(r.comm); }},
    Misuse{"with buffers registered", [](const Rank& r) { r.register_buffer(); r.close(); }},
    Misuse{"with buffers registered", [](const Rank& r) { r.register_window(); r.close(); }},
    Misuse{"while it was registered", [](const Rank& r) {
      r.register_buffer(); cuMemFree(r.address); }},
    Misuse{"while it was registered", [](const Rank& r) {
      cuGraphDestroy(r.capture()); cuMemFree(r.address); }},
    Misuse{"freed while work was pending", [](const Rank& r) {
      r.all_reduce(); cuMemFree(r.address); }},
    Misuse{"is not allocated", [](const Rank& r) { cuMemFree(r.address); r.close(); }},
    Misuse{"while it was being captured", [](const Rank& r) {
      cuStreamBeginCapture(r.stream, CU_STREAM_CAPTURE_MODE_GLOBAL); cuStreamQuery(r.stream); }},
    Misuse{"no current context", [](const Rank& r) {
      std::async(std::launch::async, [&] { r.all_reduce(); }).get(); }},
    Misuse{"was in progress", [](const Rank&) {
      setenv("NCCL_COMM_BLOCKING", "0", 1);
      Rank(new_id(), 2).all_reduce(); }},
    Misuse{"leaked device memory", [](const Rank& r) {
      CUdeviceptr lost = 0;
      cuMemAlloc(&lost, 1); r.close(); }},
    Misuse{"leaked an event", [](const Rank& r) {
      CUevent lost = nullptr;
      cuEventCreate(&lost, 0); r.close(); }},
    Misuse{"leaked a communicator", [](const Rank& r) { cuDevicePrimaryCtxRelease(r.device); }},
};
// clang-format on

TEST(StandIns, CatchEachMisuse) {
  for (const Misuse& misuse : kMisuses) {
    EXPECT_EXIT(misuse.run(Rank()), testing::ExitedWithCode(kMisuseExitCode), misuse.message);
  }
}

TEST(StandIns, AcceptProperUse) {
  in_processes(1, [](int) {
    const Rank rank;
    cuGraphDestroy(rank.capture());
    EXPECT_EQ(rank.reduced(2.5F, ncclFloat, ncclSum), 2.5F);
    rank.close();
  });
}

TEST(StandIns, LaterCallsReleaseTheRegistrationsOfADestroyedGraph) {
  in_processes(1, [](int) {
    const Rank rank;
    cuGraphDestroy(rank.capture());
    for (int call = 0; call < 10; ++call) rank.all_reduce();
    cuStreamSynchronize(rank.stream);
    EXPECT_EQ(cuMemFree(rank.address), CUDA_SUCCESS);
  });
}

TEST(StandIns, DeviceMemoryFaultsOnTheHost) {
  const auto touch = [] { *static_cast<volatile float*>(Rank().buffer) = 1; };
  EXPECT_EXIT(touch(), testing::KilledBySignal(SIGSEGV), "");
}

TEST(StandIns, WorkWaitsUntilItIsWaitedFor) {
  in_processes(1, [](int) {
    const Rank rank;
    void* pinned = nullptr;
    cuMemHostAlloc(&pinned, 1, 0);
    cuMemsetD8Async(rank.address, 7, 1, rank.stream);
    cuMemcpyDtoHAsync(pinned, rank.address, 1, rank.stream);
    usleep(20'000);
    EXPECT_EQ(*static_cast<char*>(pinned), 0);
    cuStreamSynchronize(rank.stream);
    EXPECT_EQ(*static_cast<char*>(pinned), 7);
  });
}

using Call = void (*)(const Rank&);

void on_two_ranks(Call first, Call second) {
  const ncclUniqueId id = new_id();
  const bool is_second = fork() == 0;
  alarm(kChildLimitSeconds);
  if (is_second) prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Rank rank(id, 2, is_second ? 1 : 0);
  (is_second ? second : first)(rank);
  cuStreamSynchronize(rank.stream);
  _exit(0);
}

TEST(StandIns, CatchWindowsThatAreNotSymmetric) {
  const Call at_the_start = [](const Rank& r) {
    r.register_window();
    r.all_reduce();
  };
  const Call further_on = [](const Rank& r) {
    r.register_window();
    ncclAllReduce(r.buffer + 4, r.buffer + 4, 4, ncclFloat, ncclSum, r.comm, r.stream);
  };
  const Call smaller = [](const Rank& r) { r.register_window(2048); };
  const auto misused = testing::ExitedWithCode(kMisuseExitCode);
  EXPECT_EXIT(on_two_ranks(at_the_start, further_on), misused, "mismatched");
  EXPECT_EXIT(on_two_ranks(at_the_start, smaller), misused, "differ in size");
}

TEST(StandIns, CatchMismatchedCalls) {
  const auto against_a_plain_sum = [](Call other) {
    on_two_ranks([](const Rank& r) { r.all_reduce(); }, other);
  };
  for (const Call other : std::initializer_list<Call>{
           [](const Rank& r) { r.all_reduce(5); },
           [](const Rank& r) { r.all_reduce(4, ncclInt32); },
           [](const Rank& r) { r.all_reduce(4, ncclFloat, ncclMax); },
           [](const Rank& r) { ncclSend(r.buffer, 4, ncclFloat, 0, r.comm, r.stream); }}) {
    EXPECT_EXIT(against_a_plain_sum(other), testing::ExitedWithCode(kMisuseExitCode), "mismatched");
  }
}

TEST(StandIns, AverageAsNcclDoes) {
  const ncclUniqueId id = new_id();
  in_processes(3, [&](int index) {
    const Rank rank(id, 3, index);
    // The sum wraps first: 300 is 44 in eight bits.
    EXPECT_EQ(rank.reduced<std::int8_t>(100, ncclInt8, ncclAvg), 14);
    EXPECT_EQ(rank.reduced<std::int32_t>(index == 0 ? -5 : 0, ncclInt32, ncclAvg), -1);
    // The inputs are scaled first, by a third that is 0.333984375 in bfloat16.
    const auto mean = [&](float value) {
      return static_cast<float>(rank.reduced(__nv_bfloat16(value), ncclBfloat16, ncclAvg));
    };
    EXPECT_EQ(mean(index == 0 ? 5.0F : 0.0F), 1.671875F);  // 5/3 would round to 1.6640625
    EXPECT_EQ(rank.reduced(index == 1 ? NAN : 1.0F, ncclFloat, ncclMax), 1.0F);
    rank.close();
  });
}

}  // namespace
}  // namespace standin
