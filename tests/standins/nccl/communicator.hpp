#pragma once

#include <nccl.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "mesh.hpp"
#include "standin.hpp"

/// Never freed, so that a use after its end is caught.
struct ncclComm {
  enum class Phase : std::uint8_t { live, finalized, destroyed, aborted };

  int size = 0;
  int rank = 0;
  bool blocking = true;
  std::string algorithm;     // the one that NCCL_ALGO forced when it was made
  std::vector<int> devices;  // by rank
  std::vector<std::size_t> hosts;
  bool has_transports = false;

  std::atomic<Phase> phase = Phase::live;
  std::atomic<ncclResult_t> state = ncclSuccess;
  std::thread connecting;
  std::function<void()> launch_at_next_poll;

  standin::Mesh mesh;
  std::mutex working;  // held while its work runs
  CUstream last_stream = nullptr;
  std::shared_ptr<const void> graph_holders = std::make_shared<char>();
  std::list<std::shared_ptr<const void>> registrations;

  struct Window {
    std::span<const std::byte> memory;
    std::shared_ptr<const void> allocation;
  };
  std::optional<Window> window;  // a symmetric one

  /// A capture registers its buffers. They stay registered after the graph is destroyed, until a
  /// later call happens to look for such graphs.
  struct GraphRegistration {
    std::weak_ptr<const void> graph;
    std::shared_ptr<const void> allocation;
  };
  std::list<GraphRegistration> graph_registrations;
  int groups_ended = 0;
};

namespace standin {

/// STANDIN_NCCL_VERSION, or else the version of nccl.h.
int nccl_version();

std::vector<int> all_ranks_of(ncclComm_t comm);

/// Logs the text as a warning, records it for ncclGetLastError, and returns `result`.
ncclResult_t fail(ncclResult_t result, const std::string& why);

/// Requires a communicator that may take a new call.
void require_ready(ncclComm_t comm);

bool in_group();
/// Runs `task` at the end of the outermost group, or now if none is open.
void at_group_end(const std::function<void()>& task);

}  // namespace standin
