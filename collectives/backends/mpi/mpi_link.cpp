#include "collectives/backends/mpi/mpi_link.hpp"

#include <sys/resource.h>

#include <thread>
#include <utility>

#include "collectives/backends/mpi/mpi_calls.hpp"
#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

/// Spins while it has a processor to itself, and else sleeps. Ranks that spin on one processor
/// would all look short of CPU, and their timings could not be judged.
class Poll {
 public:
  void pause() {
    std::this_thread::yield();
    if (preemptions() == preemptions_at_start_) return;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    if (++naps_ % kNapsPerCheck == 0) preemptions_at_start_ = preemptions();
  }

 private:
  static constexpr int kNapsPerCheck = 16;

  static long preemptions() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
  }

  long preemptions_at_start_ = preemptions();
  int naps_ = 0;
};

class MpiLink final : public Link {
 public:
  MpiLink(int peer, int tag, bool& abandoned) : peer_(peer), tag_(tag), abandoned_(abandoned) {}

  void send(const std::byte* in, std::size_t bytes, Deadline deadline) override {
    MPI_Request request{};
    check(MPI_Isend(in, static_cast<int>(bytes), MPI_BYTE, peer_, tag_, MPI_COMM_WORLD, &request),
          "MPI_Isend");
    await(request, deadline);
  }

  void receive(std::byte* out, std::size_t bytes, Deadline deadline) override {
    MPI_Request request{};
    check(MPI_Irecv(out, static_cast<int>(bytes), MPI_BYTE, peer_, tag_, MPI_COMM_WORLD, &request),
          "MPI_Irecv");
    await(request, deadline);
  }

 private:
  void await(MPI_Request& request, Deadline deadline) {
    const bool abandoned_before = std::exchange(abandoned_, true);
    Poll poll;
    for (int done = 0;; poll.pause()) {
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) break;
      if (Clock::now() > deadline) {
        throw CommunicationError("rank {} did not respond in time", peer_);
      }
    }
    abandoned_ = abandoned_before;
  }

  int peer_;
  int tag_;
  bool& abandoned_;
};

}  // namespace

std::unique_ptr<Link> make_mpi_link(int peer, int tag, bool& abandoned) {
  return std::make_unique<MpiLink>(peer, tag, abandoned);
}

}  // namespace collbench
