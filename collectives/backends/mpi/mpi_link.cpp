#include "collectives/backends/mpi/mpi_link.hpp"

#include <thread>
#include <utility>

#include "collectives/backends/mpi/mpi_calls.hpp"
#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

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
    for (int done = 0;; std::this_thread::yield()) {
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) break;
      if (Clock::now() > deadline) {
        throw CommunicationError("rank {} did not answer in time", peer_);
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
