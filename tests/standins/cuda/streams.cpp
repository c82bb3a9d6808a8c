// Streams, events and graphs. Work runs on a stream's own thread, and only as far as someone has
// waited for it, so that a missing wait shows as stale data.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <list>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "state.hpp"

using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;

// Handles are never freed, so that a use after destruction is caught.

struct CUgraph_st {
  std::vector<Work> work;
  std::vector<std::shared_ptr<const void>> held;
  bool destroyed = false;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::deque<Work> queue;
  // Counts of work items.
  std::uint64_t queued = 0;
  std::uint64_t released = 0;
  std::uint64_t done = 0;
  std::condition_variable work_released;
  std::condition_variable work_done;
  CUgraph capture = nullptr;
  bool destroyed = false;
};

struct CUevent_st {
  CUstream stream = nullptr;   // where it was last recorded
  std::uint64_t position = 0;  // in that stream's work
  std::optional<Clock::time_point> time;
  bool destroyed = false;
};

namespace standin {
namespace {

struct Queues {
  std::mutex mutex;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::list<CUgraphExec_st> graphs;
};

struct ModelledClock {
  std::atomic<std::int64_t> elapsed_ns = 0;
  std::int64_t mbytes_s = setting("STANDIN_BUSBW_MBYTES_S", 0);
};

Clock::time_point device_time() {
  const ModelledClock& clock = global<ModelledClock>();
  if (clock.mbytes_s == 0) return Clock::now();
  return Clock::time_point(std::chrono::nanoseconds(clock.elapsed_ns));
}

using Lock = std::unique_lock<std::mutex>;

/// Locks the state, once the calling thread and the handles are known to be fit for use.
template <class... Handles>
Lock lock_for(Handles... handles) {
  current_device();
  Lock lock(global<Queues>().mutex);
  require(((handles != nullptr && !handles->destroyed) && ...),
          "a null or destroyed stream, event or graph was used");
  return lock;
}

void serve(CUstream stream) {
  Lock lock(global<Queues>().mutex);
  while (true) {
    stream->work_released.wait(
        lock, [&] { return stream->destroyed || stream->done < stream->released; });
    if (stream->destroyed) return;
    Work work = std::move(stream->queue.front());
    stream->queue.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
    if (++stream->done == stream->released) stream->work_done.notify_all();
  }
}

void push(CUstream stream, Work work) {
  if (stream->capture != nullptr) {
    stream->capture->work.push_back(std::move(work));
  } else {
    stream->queue.push_back(std::move(work));
    ++stream->queued;
  }
}

/// Lets the work up to `position` run. It blocks for a moment, so that polling costs no core.
CUresult advance(Lock& lock, CUstream stream, std::uint64_t position) {
  require(stream->capture == nullptr, "a stream was waited on while it was being captured");
  if (stream->released < position) {
    stream->released = position;
    stream->work_released.notify_one();
  }
  const bool reached = stream->work_done.wait_for(lock, std::chrono::milliseconds(5),
                                                  [&] { return stream->done >= position; });
  return reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult destroy_graph(CUgraph graph) {
  const Lock lock = lock_for(graph);
  *graph = {.destroyed = true};
  count_alive("a graph", -1);
  return CUDA_SUCCESS;
}

void push_wait(CUstream stream, CUstream other, std::uint64_t position) {
  push(stream, [other, position] {
    Lock waiting(global<Queues>().mutex);
    while (advance(waiting, other, position) != CUDA_SUCCESS) {
    }
  });
}

}  // namespace

void charge_transfer(double bus_bytes) {
  ModelledClock& clock = global<ModelledClock>();
  if (clock.mbytes_s == 0) return;
  clock.elapsed_ns += std::llround(std::ceil(1e3 * bus_bytes / double(clock.mbytes_s)));
}

void enqueue(CUstream stream, Work work, std::shared_ptr<const void> held_by_graph) {
  const Lock lock = lock_for(stream);
  if (stream->capture != nullptr) stream->capture->held.push_back(std::move(held_by_graph));
  push(stream, std::move(work));
}

void follow(CUstream stream, CUstream earlier) {
  const Lock lock = lock_for(stream);
  if (stream->capture == nullptr) push_wait(stream, earlier, earlier->queued);
}

bool is_idle(CUstream stream) {
  const Lock lock(global<Queues>().mutex);
  return stream->done == stream->queued;
}

bool all_streams_are_idle() {
  const Lock lock(global<Queues>().mutex);
  return std::ranges::all_of(global<Queues>().streams, [](const CUstream_st& stream) {
    return stream.done == stream.queued;
  });
}

void drain(CUstream stream) {
  Lock lock = lock_for(stream);
  while (advance(lock, stream, stream->queued) != CUDA_SUCCESS) {
  }
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream* phStream, unsigned int /*Flags*/) {
  const Lock lock = lock_for();
  *phStream = &global<Queues>().streams.emplace_back();
  std::thread(serve, *phStream).detach();
  count_alive("a stream", +1);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream hStream) {
  const Lock lock = lock_for(hStream);
  require(hStream->done == hStream->queued, "a stream was destroyed with work pending");
  hStream->destroyed = true;
  hStream->work_released.notify_one();
  count_alive("a stream", -1);
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream) {
  Lock lock = lock_for(hStream);
  return advance(lock, hStream, hStream->queued);
}

CUresult cuStreamSynchronize(CUstream hStream) {
  drain(hStream);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  const Lock lock = lock_for(hStream);
  *captureStatus =
      hStream->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int /*Flags*/) {
  const Lock lock = lock_for(hStream, hEvent);
  require(hEvent->stream != nullptr, "an event was waited on that was never recorded");
  push_wait(hStream, hEvent->stream, std::min(hEvent->position, hEvent->stream->queued));
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void* userData) {
  enqueue(hStream, [=] { fn(userData); });
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* phEvent, unsigned int /*Flags*/) {
  const Lock lock = lock_for();
  *phEvent = &global<Queues>().events.emplace_back();
  count_alive("an event", +1);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent) {
  const Lock lock = lock_for(hEvent);
  hEvent->destroyed = true;
  count_alive("an event", -1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream, unsigned int flags) {
  const Lock lock = lock_for(hEvent, hStream);
  require((hStream->capture != nullptr) == (flags == CU_EVENT_RECORD_EXTERNAL),
          "an event must be external in a capture, and only there");
  push(hStream, [hEvent] {
    const Lock timing(global<Queues>().mutex);
    hEvent->time = device_time();
  });
  // In a graph it may run again and again, so a wait for it covers all that is queued.
  *hEvent = {.stream = hStream, .position = hStream->capture != nullptr ? ~0ULL : hStream->queued};
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent) {
  Lock lock = lock_for(hEvent);
  require(hEvent->stream != nullptr, "an event was waited on that was never recorded");
  return advance(lock, hEvent->stream, std::min(hEvent->position, hEvent->stream->queued));
}

// Only the first version, which is the one that every CUDA 12 driver has.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const Lock lock = lock_for(start, end);
  if (!start->time || !end->time) return CUDA_ERROR_NOT_READY;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode /*mode*/) {
  const Lock lock = lock_for(hStream);
  require(hStream->capture == nullptr, "a capture was begun inside another");
  hStream->capture = &global<Queues>().graphs.emplace_back();
  count_alive("a graph", +1);
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  const Lock lock = lock_for(hStream);
  require(hStream->capture != nullptr, "a capture was ended that was not begun");
  *phGraph = std::exchange(hStream->capture, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph,
                                     unsigned long long /*flags*/) {
  const Lock lock = lock_for(hGraph);
  *phGraphExec = &global<Queues>().graphs.emplace_back(CUgraphExec_st{*hGraph});
  count_alive("a graph", +1);
  log("graph made");
  return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream) {
  const Lock lock = lock_for(hGraphExec, hStream);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  const Lock lock = lock_for(hGraphExec, hStream);
  require(hStream->capture == nullptr, "a graph was launched during a capture");
  for (const Work& work : hGraphExec->work) push(hStream, work);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) { return destroy_graph(hGraph); }
CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) { return destroy_graph(hGraphExec); }
